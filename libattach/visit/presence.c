#include "libattach/visit/presence.h"

#include <string.h>

#include "proto/macros.h"

static bool read_descriptor(const struct loader *loader, const struct library *library,
			    struct agent_descriptor *ret)
{
	const struct reader *reader = &loader->process->reader;
	return READ_VALUE(reader,
			  link_entry_symbol(reader, &library->entry, AGENT_DESCRIPTOR_SYMBOL),
			  ret) &&
	       ret->magic == AGENT_MAGIC;
}

bool presence_refresh(const struct loader *loader, struct presence *presence)
{
	const struct reader *reader = &loader->process->reader;
	struct agent_descriptor descriptor;
	presence->control_tid = 0;
	memset(presence->tools, 0, sizeof(presence->tools));
	if (!presence->agent)
		return true;
	if (!read_descriptor(loader, presence->agent, &descriptor))
		return false;
	uint64_t state = presence->state = descriptor.state;
	if (!state)
		return true;
	presence->control_tid = (pid_t)read_word_or_0(
		reader, state + offsetof(struct agent_state, mailbox.status.tid));
	bool read =
		READ_VALUE(reader, state + offsetof(struct agent_state, tools), &presence->tools);
	FOR_EACH (tool, presence->tools, MAX_TOOLS)
		tool->name[TOOL_NAME_SIZE - 1] = '\0';
	return read;
}

struct latt_error *presence_read(const struct loader *loader, struct presence *ret)
{
	*ret = (struct presence){ 0 };
	FOR_EACH (library, loader->libraries, loader->count) {
		struct agent_descriptor descriptor;
		if (library->entry.namespace_id || !library->entry.relocated || !library->path ||
		    !strstr(library->path, AGENT_FILE_STEM) ||
		    !read_descriptor(loader, library, &descriptor))
			continue;
		if (descriptor.protocol_version != PROTOCOL_VERSION)
			return error_create(LATT_ERROR_UNSUPPORTED,
					    "process %d holds the agent of a newer lateattach "
					    "(protocol %lu); use that version",
					    loader->process->pid, descriptor.protocol_version);
		ret->agent = library;
		ret->entry = link_entry_symbol(&loader->process->reader, &library->entry,
					       AGENT_ENTRY_SYMBOL);
		presence_refresh(loader, ret);
		break;
	}
	return NULL;
}
