// pthread keys, and each thread's values.
#include <string.h>

#include "libattach/core/tls.h"
#include "libattach/inspect/inspection.h"
#include "libattach/process/read_ahead.h"
#include "libattach/threads/calibrate.h"
#include "proto/macros.h"

// Each namespace's libc has a table of keys, but they all use the same slots in a thread.
struct key_table {
	int64_t namespace_id;
	struct key_slot slots[GLIBC_KEYS];
};

struct key_walk {
	struct inspection *inspection;
	size_t table_count, key_count;
	struct key_table *tables[GLIBC_NAMESPACES]; // Those with a key in use.
	size_t value_count;
	struct latt_thread_value *values;
	size_t unreadable; // Threads.
};

static bool read_table(struct key_walk *walk, const struct library *library)
{
	struct inspection *inspection = walk->inspection;
	uint64_t address = library->entry.namespace_id
				   ? calibrate_key_table(&inspection->modules, library)
				   : inspection->loader.layout.keys;
	struct key_table *table = POOL_ARRAY(inspection->pool, struct key_table, 1);
	if (!table || !READ_VALUE(&inspection->loader.process->reader, address, &table->slots))
		return false;
	table->namespace_id = library->entry.namespace_id;
	size_t used = 0;
	FOR_EACH (slot, table->slots, GLIBC_KEYS)
		used += key_in_use(slot->sequence);
	if (used)
		walk->tables[walk->table_count++] = table;
	walk->key_count += used;
	return true;
}

static bool read_tables(struct key_walk *walk)
{
	const struct loader *loader = &walk->inspection->loader;
	bool in_libc = walk->inspection->thread_source == THREADS_BY_THREAD_DB;
	int64_t last_namespace = -1;
	FOR_EACH (library, loader->libraries, loader->count) {
		if (library->entry.namespace_id == last_namespace ||
		    !loader_has_soname(loader, library, in_libc ? "libc.so.6" : "libpthread.so.0"))
			continue;
		if (!read_table(walk, library))
			return false;
		last_namespace = library->entry.namespace_id;
	}
	return true;
}

static void list_keys(const struct key_walk *walk)
{
	struct inspection *inspection = walk->inspection;
	struct latt_snapshot *snapshot = inspection->snapshot;
	struct latt_key *keys = POOL_ARRAY(inspection->pool, struct latt_key, walk->key_count);
	const struct latt_key **list =
		POOL_ARRAY(inspection->pool, const struct latt_key *, walk->key_count);
	if (!keys || !list)
		return;
	snapshot->keys = list;
	for (size_t i = 0; i < walk->table_count; i++) {
		const struct key_table *table = walk->tables[i];
		FOR_EACH (slot, table->slots, GLIBC_KEYS) {
			if (!key_in_use(slot->sequence))
				continue;
			struct function destructor = inspection_function(inspection, slot->value);
			*keys = (struct latt_key){
				slot - table->slots, table->namespace_id, slot->value,
				destructor.name, inspection_library(inspection, destructor.library)
			};
			list[snapshot->key_count++] = keys++;
		}
	}
}

static void collect_value(void *context, uint32_t key, uint64_t value)
{
	struct key_walk *walk = context;
	FOR_EACH (known, walk->values, walk->table_count > 1 ? walk->value_count : 0)
		if (known->id == key)
			return;
	walk->values[walk->value_count++] = (struct latt_thread_value){ key, value };
}

static bool read_values(struct key_walk *walk, const struct thread_entry *thread,
			struct latt_thread *view)
{
	walk->value_count = 0;
	for (size_t i = 0; i < walk->table_count; i++)
		if (!keys_walk_values(&walk->inspection->loader.process->reader, thread,
				      walk->tables[i]->slots, collect_value, walk))
			return false;
	view->keys = pool_copy(walk->inspection->pool, walk->values,
			       walk->value_count * sizeof(*walk->values));
	view->key_count = walk->value_count;
	return true;
}

static void foresee_thread(void *context, size_t index, struct span *ret)
{
	const struct key_walk *walk = context;
	if (walk->table_count)
		*ret = (struct span){ walk->inspection->threads.threads[index].entry.key_blocks[0],
				      GLIBC_KEYS_PER_BLOCK * sizeof(struct key_slot) };
}

static void visit_thread(void *context, size_t index)
{
	struct key_walk *walk = context;
	const struct thread_entry *thread = &walk->inspection->threads.threads[index].entry;
	walk->unreadable += thread->pthread && walk->values &&
			    !read_values(walk, thread, &walk->inspection->thread_views[index]);
}

static void add_to_threads(struct key_walk *walk)
{
	struct inspection *inspection = walk->inspection;
	walk->values = POOL_ARRAY(inspection->pool, struct latt_thread_value, walk->key_count);
	read_ahead_each(inspection->loader.process,
			(struct read_ahead_plan){ inspection->threads.count, foresee_thread,
						  visit_thread, walk });
	if (walk->unreadable)
		inspection_note_gap(inspection, "keys",
				    "the values of %zu threads were unreadable, as after an exit",
				    walk->unreadable);
}

void inspect_keys(struct inspection *inspection)
{
	struct key_walk walk = { inspection };
	const char *why = inspection_why_no_glibc(inspection);
	if (why || !read_tables(&walk)) {
		inspection_note_gap(inspection, "keys", "%s",
				    why ? why : "glibc's table of keys was not found");
		return;
	}
	if (inspection->loader.result != WALK_DONE)
		inspection_note_gap(inspection, "keys",
				    "those of a libc in the lost part of the link map are missing");
	list_keys(&walk);
	if (inspection->thread_views)
		add_to_threads(&walk);
}
