#include "libattach/core/merge.h"

#include <string.h>

#include "libattach/core/bridge.h"
#include "libattach/core/role.h"
#include "proto/descriptor.h"
#include "proto/strings.h"

bool merge_is_ours(const struct reader *reader, const struct link_entry *entry)
{
	if (is_isolated(reader, entry))
		return true;
	struct elf_dynamic dynamic;
	return entry->previous && elf_dynamic_read(reader, entry->bias, entry->dynamic, &dynamic) &&
	       (elf_symbol_find(reader, &dynamic, TOOL_ENTRY_SYMBOL, NULL) ||
		elf_symbol_find(reader, &dynamic, AGENT_DESCRIPTOR_SYMBOL, NULL));
}

void merge_read_facts(const struct reader *reader, const struct link_entry *entry,
		      struct library_facts *ret)
{
	*ret = (struct library_facts){ .address = entry->address,
				       .namespace_id = entry->namespace_id,
				       .bias = entry->bias,
				       .tls_module = entry->tls_module,
				       .tls_size = entry->tls_size };
	struct elf_segments segments;
	link_entry_segments(reader, entry, &segments);
	elf_segments_span(&segments, &ret->start, &ret->end);
	ret->gap = elf_segments_gap(&segments);
	elf_build_id(reader, &segments, ret->build_id);
}

void merge_recall_facts(const struct registry *registry, const struct object *library,
			struct library_facts *ret)
{
	const struct latt_event *birth = &library->birth;
	const struct object *tls =
		registry_find(registry, LATT_EVENT_TLS_MODULE, library->identity);
	*ret = (struct library_facts){ .address = library->identity,
				       .namespace_id = birth->library.namespace_id,
				       .bias = birth->library.bias,
				       .start = library->start,
				       .end = library->end,
				       .gap = library->gap,
				       .tls_module = tls ? (uint64_t)tls->birth.tls.module : 0,
				       .tls_size = tls ? (uint64_t)tls->birth.tls.size : 0,
				       .path = birth->library.path,
				       .ours = birth->ours };
	if (birth->library.build_id)
		memcpy(ret->build_id, birth->library.build_id, strlen(birth->library.build_id));
}

void merge_begin(struct registry *registry)
{
	registry->pass++;
}

bool merge_keep(struct registry *registry, enum latt_event_kind birth_kind, uint64_t identity)
{
	struct object *object = registry_find(registry, birth_kind, identity);
	if (object)
		object->pass = registry->pass;
	return object;
}

void merge_remove_unkept(struct registry *registry, enum latt_event_kind birth_kind,
			 int64_t time_ns)
{
	FOR_EACH_OBJECT (object, registry, birth_kind) {
		if (object->pass == registry->pass)
			continue;
		struct object *tls =
			birth_kind == LATT_EVENT_LIBRARY_LOAD
				? registry_find(registry, LATT_EVENT_TLS_MODULE, object->identity)
				: NULL;
		if (tls)
			registry_remove(registry, tls, time_ns);
		registry_remove(registry, object, time_ns);
	}
}

void merge_remove_the_rest(struct registry *registry, int64_t time_ns)
{
	merge_remove_unkept(registry, LATT_EVENT_LIBRARY_LOAD, time_ns);
	merge_remove_unkept(registry, LATT_EVENT_NAMESPACE_CREATE, time_ns);
}

void merge_add(struct registry *registry, const struct library_facts *facts, int64_t time_ns)
{
	if (!merge_keep(registry, LATT_EVENT_NAMESPACE_CREATE, (uint64_t)facts->namespace_id)) {
		struct latt_event birth = { .kind = LATT_EVENT_NAMESPACE_CREATE,
					    .ours = facts->ours,
					    .time_ns = time_ns,
					    .loader_namespace.id = facts->namespace_id };
		registry_add(registry, &birth, (uint64_t)facts->namespace_id);
	}
	struct latt_event birth = {
		.kind = LATT_EVENT_LIBRARY_LOAD,
		.ours = facts->ours,
		.time_ns = time_ns,
		.library = { facts->path, facts->bias, facts->namespace_id,
			     *facts->build_id ? facts->build_id : NULL },
	};
	struct object *library = registry_add(registry, &birth, facts->address);
	if (!library)
		return;
	library->start = facts->start;
	library->end = facts->end;
	library->gap = facts->gap;
	birth = (struct latt_event){
		.kind = LATT_EVENT_TLS_MODULE,
		.ours = facts->ours,
		.time_ns = time_ns,
		.tls = { (int64_t)facts->tls_module, (int64_t)facts->tls_size,
			 (int64_t)library->birth.id },
	};
	if (facts->tls_module)
		registry_add(registry, &birth, facts->address);
}

struct merge {
	struct registry *registry;
	const struct merge_source *source;
	int64_t time_ns;
	size_t unknown;
};

static bool keep_known(void *context, const struct link_entry *entry)
{
	struct merge *merge = context;
	struct registry *registry = merge->registry;
	if (!entry->previous)
		merge_keep(registry, LATT_EVENT_NAMESPACE_CREATE, (uint64_t)entry->namespace_id);
	struct object *library = registry_find(registry, LATT_EVENT_LIBRARY_LOAD, entry->address);
	if (library && library->birth.library.bias == entry->bias)
		library->pass = registry->pass;
	else
		merge->unknown++;
	return true;
}

static bool add_unknown(void *context, const struct link_entry *entry)
{
	struct merge *merge = context;
	if (registry_find(merge->registry, LATT_EVENT_LIBRARY_LOAD, entry->address))
		return true;
	const struct reader *reader = merge->source->reader;
	const struct registry_hooks *hooks = merge->registry->hooks;
	long length = read_string(reader, entry->name, NULL, 0);
	char *name = length >= 0 ? hooks->allocate((size_t)length + 1) : NULL;
	if (name)
		read_string(reader, entry->name, name, (size_t)length + 1);
	struct library_facts facts;
	merge_read_facts(reader, entry, &facts);
	facts.ours = merge_is_ours(reader, entry);
	facts.path = !entry->previous && !entry->namespace_id ? merge->source->exe : name;
	if (name && hooks->name_of_copy && has_prefix(name, MEMFD_PATH_PREFIX) &&
	    hooks->name_of_copy())
		facts.path = hooks->name_of_copy();
	merge_add(merge->registry, &facts, merge->time_ns);
	if (name)
		hooks->release(name, (size_t)length + 1);
	return true;
}

enum walk_result merge_libraries(struct registry *registry, const struct merge_source *source,
				 int64_t time_ns)
{
	struct merge merge = { registry, source, time_ns, 0 };
	merge_begin(registry);
	enum walk_result result = link_map_walk(source->reader, source->layout, keep_known, &merge);
	if (result == WALK_DONE)
		merge_remove_the_rest(registry, time_ns);
	if (merge.unknown)
		link_map_walk(source->reader, source->layout, add_unknown, &merge);
	return result;
}

const struct object *merge_library_at(const struct registry *registry, uint64_t address)
{
	const struct object *library = registry->oldest[LATT_EVENT_LIBRARY_LOAD];
	while (library && !object_holds(library, address))
		library = library->next;
	return library;
}

const char *merge_role_at(const struct registry *registry, uint64_t start_routine)
{
	const struct object *library = merge_library_at(registry, start_routine);
	if (!library || !library->birth.library.path)
		return NULL;
	return library->birth.ours ? ROLE_TOOL : role_of_library(library->birth.library.path);
}
