#include "agent/probes/probes.h"

#include <string.h>

#include "agent/agent.h"
#include "agent/base/lasting.h"
#include "agent/base/pattern.h"
#include "agent/loader/lock.h"
#include "agent/probes/arguments.h"
#include "agent/probes/site.h"
#include "agent/wrap/open_calls.h"
#include "cpu.h"
#include "libattach/core/sdt.h"
#include "proto/macros.h"
#include "proto/strings.h"

#define MAX_NAME_SIZE 256

#define FOR_EACH_LISTENER(listener, set)                                            \
	for (uint64_t left_ = (set); left_; left_ &= left_ - 1)                     \
		for (struct listener * (listener) = listener_at(left_); (listener); \
		     (listener) = NULL)

// The first of a set.
static struct listener *listener_at(uint64_t set)
{
	return &agent->probes.listeners[__builtin_ctzll(set)];
}

static uint64_t bit_of(const struct listener *listener)
{
	return 1ULL << (listener - agent->probes.listeners);
}

static struct listener *first_in_order(uint64_t set)
{
	struct listener *first = listener_at(set);
	FOR_EACH_LISTENER (listener, set)
		if (listener->tool->rank < first->tool->rank)
			first = listener;
	return first;
}

// The thread names the tool before it checks that the tool runs, as for a call's hooks.
static void tell(struct thread_state *state, const struct site *site,
		 const struct listener *listener, const struct latt_probe_info *probe)
{
	uint64_t serial = listener->serial;
	struct tool *tool = listener->tool;
	latt_probe_hook *hook = listener->hook;
	void *context = listener->context;
	state->tool = tool;
	if (serial && site->listeners & bit_of(listener) && listener->serial == serial &&
	    tool_is_live(tool))
		hook(tool->handle, probe, context);
}

void on_probe(void *context, const struct probe_frame *frame)
{
	const struct site *site = context;
	uint64_t waiting = agent->armed && !agent_on_control_thread() ? site->listeners : 0;
	struct thread_state *state = waiting ? thread_state_get() : NULL;
	if (!state || !open_calls_begin(state, (void *)frame))
		return;
	struct latt_probe_info probe = { site->name, site->code, state->tid };
	arguments_read(site->arguments, frame, &probe);
	int *error = agent_errno(), saved = *error;
	// A signal handler may fork, and the child then comes back here.
	while (waiting && agent->armed) {
		const struct listener *listener = first_in_order(waiting);
		waiting &= ~bit_of(listener);
		tell(state, site, listener, &probe);
	}
	*error = saved;
	open_calls_end(state);
}

// A search of one library, for some listeners.
struct scan {
	const struct library *library;
	struct library_file file;
	uint64_t listeners;
	int hooked, refused;
};

static bool is_writable_count(const struct elf_segments *segments, uint64_t address)
{
	const Elf64_Phdr *relro = elf_segment_find(segments, PT_GNU_RELRO);
	return address % sizeof(uint16_t) == 0 &&
	       elf_segments_hold(segments, address, sizeof(uint16_t), PF_W) &&
	       !(relro && address - segments->bias - relro->p_vaddr < relro->p_memsz);
}

// Returns why it cannot be hooked, or NULL.
static const char *hook_point(struct scan *scan, const struct sdt_probe *probe, const char *name,
			      uint64_t listeners)
{
	const struct elf_segments *segments = &scan->file.segments;
	if (!elf_segments_hold(segments, probe->address, PUN_MAX_SPAN, PF_R | PF_X) ||
	    (probe->semaphore && !is_writable_count(segments, probe->semaphore)))
		return "its note is damaged";
	struct site *site = site_for((unsigned char *)probe->address, SITE_PROBE);
	if (site && !site->arguments)
		site->arguments = lasting_allocate(sizeof(*site->arguments));
	name = lasting_text(name);
	if (!site || !site->arguments || !name)
		return "there is no memory";
	if (!site->steps_taken) {
		site->name = name;
		site->semaphore = (uint16_t *)probe->semaphore;
		arguments_parse(probe->arguments, &scan->file, site->arguments);
	}
	const char *refusal = site_open(site);
	if (!refusal)
		site->listeners |= listeners;
	return refusal;
}

static bool consider(void *context, const struct sdt_probe *probe)
{
	struct scan *scan = context;
	char name[MAX_NAME_SIZE];
	size_t provider_length = strlen(probe->provider), name_size = strlen(probe->name) + 1;
	if (provider_length + 1 + name_size > sizeof(name))
		return true;
	memcpy(name, probe->provider, provider_length);
	name[provider_length] = ':';
	memcpy(name + provider_length + 1, probe->name, name_size);

	uint64_t wanting = 0;
	FOR_EACH_LISTENER (listener, scan->listeners)
		if (pattern_match_symbol(listener->probes, name, NULL))
			wanting |= bit_of(listener);
	if (!wanting)
		return true;
	const char *refusal = hook_point(scan, probe, name, wanting);
	++*(refusal ? &scan->refused : &scan->hooked);
	FOR_EACH_LISTENER (listener, refusal ? wanting : 0)
		latt_log(listener->tool->handle, "the probe %s in %s, at %#lx, is not hooked: %s",
			 name, path_base_name(library_path(scan->library)),
			 probe->address - scan->file.segments.bias, refusal);
	return true;
}

// Returns why its probes are unknown, or NULL.
static const char *scan_file(struct scan *scan)
{
	if (!library_file_open(&scan->file, scan->library))
		return LIBRARY_FILE_IS_GONE;
	struct sdt_section section;
	const void *notes = NULL;
	if (sdt_section_find(&scan->file.reader, &section))
		notes = library_file_bytes(&scan->file, section.offset, section.size);
	bool whole = notes && sdt_walk(&section, notes, scan->file.segments.bias, consider, scan) ==
				      WALK_DONE;
	library_file_close(&scan->file);
	return whole ? NULL : "its file is damaged";
}

static void scan_library(struct scan *scan, const struct library *library, uint64_t listeners)
{
	scan->library = library;
	scan->listeners = 0;
	FOR_EACH_LISTENER (listener, library_has_file(library) ? listeners : 0)
		if (pattern_match_library(listener->libraries, library_path(library)))
			scan->listeners |= bit_of(listener);
	const char *failure = scan->listeners ? scan_file(scan) : NULL;
	FOR_EACH_LISTENER (listener, failure ? scan->listeners : 0)
		latt_log(listener->tool->handle, "cannot look for probes in %s: %s",
			 library_path(library), failure);
}

void probes_offer(const struct library *library)
{
	if (agent->probes.in_use)
		scan_library(&(struct scan){ 0 }, library, agent->probes.in_use);
}

static void leave_site(struct site *site, void *context)
{
	site->listeners &= ~*(const uint64_t *)context;
	if (site->kind == SITE_PROBE && !site->listeners)
		site_close(site);
}

static void remove_listeners(uint64_t set)
{
	FOR_EACH_LISTENER (listener, set)
		listener->serial = 0;
	agent->probes.in_use &= ~set;
	if (set)
		sites_visit_open(leave_site, &set);
}

static int add_listener(struct tool *tool, const struct listener *wanted, unsigned flags)
{
	static uint64_t last_serial;
	if (!~agent->probes.in_use)
		return -ENOSPC;
	struct listener *listener = listener_at(~agent->probes.in_use);
	listener->probes = lasting_text(wanted->probes);
	listener->libraries = lasting_text(wanted->libraries);
	if (!listener->probes || !listener->libraries != !wanted->libraries)
		return -ENOMEM;
	listener->tool = tool;
	listener->hook = wanted->hook;
	listener->context = wanted->context;
	listener->serial = ++last_serial;
	agent->probes.in_use |= bit_of(listener);

	struct scan scan = { 0 };
	FOR_EACH_LIBRARY (library)
		if (library->prepared)
			scan_library(&scan, library, bit_of(listener));
	if (scan.refused && !scan.hooked) {
		remove_listeners(bit_of(listener));
		return -ENOTSUP;
	}
	if (!scan.hooked && !(flags & LATT_WRAP_OPTIONAL))
		latt_log(tool->handle,
			 "'%s' matches no probe in %s yet; it stays armed for later ones",
			 wanted->probes, wanted->libraries ? wanted->libraries : "any library");
	return scan.hooked;
}

int probes_listen(struct latt_tool *handle, const char *probes, const char *libraries,
		  latt_probe_hook *hook, void *context, unsigned flags)
{
	if (!probes || !pattern_is_valid(probes) || !pattern_is_valid(libraries) || !hook ||
	    flags & ~(unsigned)LATT_WRAP_OPTIONAL)
		return -EINVAL;
	struct listener wanted = { probes, libraries, .hook = hook, .context = context };
	struct tool *tool;
	int result = loader_lock_for(handle, &tool);
	if (result)
		return result;
	result = add_listener(tool, &wanted, flags);
	loader_unlock();
	return result;
}

// `probes` narrows it, unless it is NULL.
static uint64_t listeners_of(const struct tool *tool, const char *probes)
{
	uint64_t set = 0;
	FOR_EACH_LISTENER (listener, agent->probes.in_use)
		if (listener->tool == tool && (!probes || strcmp(listener->probes, probes) == 0))
			set |= bit_of(listener);
	return set;
}

int probes_stop_listening(struct latt_tool *handle, const char *probes)
{
	struct tool *tool;
	int result = probes ? loader_lock_for(handle, &tool) : -EINVAL;
	if (result)
		return result;
	uint64_t set = listeners_of(tool, probes);
	remove_listeners(set);
	loader_unlock();
	return set ? 0 : -ENOENT;
}

void probes_undo(const struct tool *tool)
{
	remove_listeners(listeners_of(tool, NULL));
}
