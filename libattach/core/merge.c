#include "libattach/core/merge.h"

#include "proto/descriptor.h"

struct merge {
	struct registry *registry;
	const struct merge_source *source;
	int64_t time_ns;
	size_t unknown;
};

static bool mark(struct registry *registry, enum latt_event_kind kind, uint64_t identity)
{
	struct object *object = registry_find(registry, kind, identity);
	if (object)
		object->pass = registry->pass;
	return object;
}

static bool mark_known(void *context, const struct link_entry *entry)
{
	struct merge *merge = context;
	struct registry *registry = merge->registry;
	if (!entry->previous)
		mark(registry, LATT_EVENT_NAMESPACE_CREATE, (uint64_t)entry->namespace_id);
	struct object *library = registry_find(registry, LATT_EVENT_LIBRARY_LOAD, entry->address);
	if (library && library->birth.library.bias == entry->bias)
		library->pass = registry->pass;
	else
		merge->unknown++;
	return true;
}

static void remove_unmarked(struct merge *merge, enum latt_event_kind kind)
{
	struct registry *registry = merge->registry;
	for (struct object *object = registry->oldest[kind], *next; object; object = next) {
		next = object->next;
		if (object->pass == registry->pass)
			continue;
		struct object *tls =
			registry_find(registry, LATT_EVENT_TLS_MODULE, object->identity);
		if (tls)
			registry_remove(registry, tls, merge->time_ns);
		registry_remove(registry, object, merge->time_ns);
	}
}

static bool is_ours(const struct reader *reader, const struct link_entry *entry)
{
	return entry->previous && (link_entry_symbol(reader, entry, TOOL_ENTRY_SYMBOL) ||
				   link_entry_symbol(reader, entry, AGENT_DESCRIPTOR_SYMBOL));
}

static struct object *add_library(struct merge *merge, const struct link_entry *entry)
{
	const struct reader *reader = merge->source->reader;
	const struct registry_hooks *hooks = merge->registry->hooks;
	long length = read_string(reader, entry->name, NULL, 0);
	char *name = length >= 0 ? hooks->allocate((size_t)length + 1) : NULL;
	if (name)
		read_string(reader, entry->name, name, (size_t)length + 1);
	bool program = !entry->previous && !entry->namespace_id;

	struct elf_segments segments;
	char build_id[BUILD_ID_TEXT_SIZE];
	link_entry_segments(reader, entry, &segments);
	struct latt_event birth = {
		.kind = LATT_EVENT_LIBRARY_LOAD,
		.ours = is_ours(reader, entry),
		.time_ns = merge->time_ns,
		.library.path = program ? merge->source->exe : name,
		.library.bias = entry->bias,
		.library.namespace_id = entry->namespace_id,
		.library.build_id = elf_build_id(reader, &segments, build_id) ? build_id : NULL,
	};
	struct object *library = registry_add(merge->registry, &birth, entry->address);
	if (library)
		elf_segments_span(&segments, &library->start, &library->end);
	if (name)
		hooks->release(name, (size_t)length + 1);
	return library;
}

static bool add_unknown(void *context, const struct link_entry *entry)
{
	struct merge *merge = context;
	struct registry *registry = merge->registry;
	if (registry_find(registry, LATT_EVENT_LIBRARY_LOAD, entry->address))
		return true;
	if (!mark(registry, LATT_EVENT_NAMESPACE_CREATE, (uint64_t)entry->namespace_id)) {
		struct latt_event birth = { .kind = LATT_EVENT_NAMESPACE_CREATE,
					    .time_ns = merge->time_ns,
					    .loader_namespace.id = entry->namespace_id };
		registry_add(registry, &birth, (uint64_t)entry->namespace_id);
	}
	struct object *library = add_library(merge, entry);
	if (library && entry->tls_module) {
		struct latt_event birth = {
			.kind = LATT_EVENT_TLS_MODULE,
			.ours = library->birth.ours,
			.time_ns = merge->time_ns,
			.tls = { (int64_t)entry->tls_module, (int64_t)entry->tls_size,
				 (int64_t)library->birth.id },
		};
		registry_add(registry, &birth, entry->address);
	}
	return true;
}

enum walk_result merge_libraries(struct registry *registry, const struct merge_source *source,
				 int64_t time_ns)
{
	struct merge merge = { registry, source, time_ns, 0 };
	registry->pass++;
	enum walk_result result = link_map_walk(source->reader, source->layout, mark_known, &merge);
	if (result == WALK_DONE) {
		remove_unmarked(&merge, LATT_EVENT_LIBRARY_LOAD);
		remove_unmarked(&merge, LATT_EVENT_NAMESPACE_CREATE);
	}
	if (merge.unknown)
		link_map_walk(source->reader, source->layout, add_unknown, &merge);
	return result;
}

const struct object *merge_library_at(const struct registry *registry, uint64_t address)
{
	const struct object *library = registry->oldest[LATT_EVENT_LIBRARY_LOAD];
	while (library && (address < library->start || address >= library->end))
		library = library->next;
	return library;
}
