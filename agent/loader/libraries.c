#include "agent/loader/libraries.h"

#include "agent/agent.h"
#include "agent/base/own_symbols.h"
#include "agent/loader/bindings.h"
#include "agent/loader/stand_ins.h"
#include "agent/probes/entries.h"
#include "agent/probes/site.h"
#include "agent/tools/dispatch.h"
#include "agent/unwind/rules.h"
#include "agent/wrap/chains.h"
#include "agent/wrap/slots.h"
#include "libattach/core/sys.h"

struct library *library_after(const struct library *library)
{
	const struct object *object =
		library ? library->object->next : agent->registry.oldest[LATT_EVENT_LIBRARY_LOAD];
	while (object && !object->extra)
		object = object->next;
	return object ? object->extra : NULL;
}

struct library *library_of(uint64_t link_map)
{
	const struct object *object =
		registry_find(&agent->registry, LATT_EVENT_LIBRARY_LOAD, link_map);
	return object ? object->extra : NULL;
}

struct library *library_at(const void *address)
{
	const struct object *object = merge_library_at(&agent->registry, (uint64_t)address);
	return object ? object->extra : NULL;
}

const char *library_path(const struct library *library)
{
	const char *path = library->object->birth.library.path;
	return path ? path : "";
}

bool library_segments(const struct library *library, struct elf_segments *ret)
{
	struct link_entry entry = own_link_entry(library->link_map);
	return link_entry_segments(&own_memory, &entry, ret);
}

bool library_is_open(const struct library *library)
{
	return !library->object->birth.ours && !library->is_loader;
}

static struct latt_event event_of(const struct library *library, enum latt_event_kind kind,
				  int64_t time_ns)
{
	struct latt_event event = library->object->birth;
	event.kind = kind;
	event.time_ns = time_ns;
	return event;
}

static const enum latt_event_kind event_on_reaching[] = {
	[LATT_LIBRARY_INITIALISING] = LATT_EVENT_LIBRARY_INIT_BEGIN,
	[LATT_LIBRARY_INITIALISED] = LATT_EVENT_LIBRARY_INIT_END,
	[LATT_LIBRARY_FINISHING] = LATT_EVENT_LIBRARY_FINI_BEGIN,
};

static void advance(struct library *library, enum latt_library_state state, int64_t time_ns)
{
	while (library->state < state) {
		enum latt_event_kind kind = event_on_reaching[++library->state];
		struct latt_event event = event_of(library, kind, time_ns);
		if (kind)
			dispatch_publish(&event);
	}
}

void library_advance(struct library *library, enum latt_library_state state)
{
	if (!agent_lock_if_armed())
		return;
	advance(library, state, sys_now_ns());
	dispatch_deliver_and_unlock();
	if (state == LATT_LIBRARY_INITIALISED)
		runtimes_after_constructors(library->link_map);
}

void library_advance_program(enum latt_library_state state)
{
	if (!agent_lock_if_armed())
		return;
	struct library *program = library_after(NULL);
	if (program && program->is_program)
		advance(program, state, sys_now_ns());
	dispatch_deliver_and_unlock();
}

void library_report(const struct library *library, enum latt_event_kind kind)
{
	struct latt_event event = event_of(library, kind, LATT_UNKNOWN);
	dispatch_announce(&event);
}

void libraries_replay(registry_visitor *visit, void *context)
{
	FOR_EACH_LIBRARY (library) {
		for (enum latt_library_state state = LATT_LIBRARY_INITIALISING;
		     state <= library->state && state <= LATT_LIBRARY_INITIALISED; state++) {
			struct latt_event event =
				event_of(library, event_on_reaching[state], LATT_UNKNOWN);
			event.replayed = true;
			visit(context, &event);
		}
	}
}

// New libraries are the newest in the registry.
static struct object *first_new(void)
{
	struct object *first = NULL;
	for (struct object *object = agent->registry.newest[LATT_EVENT_LIBRARY_LOAD];
	     object && !object->extra; object = object->previous)
		first = object;
	return first;
}

static void offer_unwind_tables(const struct library *library)
{
	const struct object *object = library->object;
	bool is_libc = object_holds(object, agent->setup.execve);
	struct elf_segments segments;
	if (object->end && library_segments(library, &segments))
		rules_add_library(&segments, object->birth.ours,
				  object->birth.ours || library->is_program || is_libc ||
					  library->is_loader);
}

static struct object *first_unprepared(void)
{
	struct object *first = NULL;
	size_t left = agent->unprepared_count;
	for (struct object *object = agent->registry.newest[LATT_EVENT_LIBRARY_LOAD];
	     object && left; object = object->previous) {
		const struct library *library = object->extra;
		left -= library && !library->prepared;
		first = object;
	}
	return first;
}

static void adopt(struct object *object)
{
	struct library *library = arena_allocate(&agent->arena, sizeof(*library));
	if (!library) {
		agent->registry.overflowed = true;
		return;
	}
	struct link_entry entry = own_link_entry(object->identity);
	*library = (struct library){
		.object = object,
		.link_map = object->identity,
		.state = LATT_LIBRARY_MAPPED,
		.is_program = !entry.previous && !entry.namespace_id,
		.is_loader = entry.proxy || object_holds(object, agent->setup.layout.r_brk),
	};
	elf_dynamic_read(&own_memory, entry.bias, entry.dynamic, &library->dynamic);
	object->extra = library;
	if (!entry.proxy)
		offer_unwind_tables(library);
	agent->unprepared_count++;
	stand_ins_remove(library); // A parent's.
	if (!entry.init_called && !library->is_program && !library->is_loader)
		stand_ins_await_constructors(library);
	// During start-up the loader runs constructors without its lock, and may have got here
	// since.
	if (entry.init_called || (entry.relocated && own_link_entry(entry.address).init_called))
		advance(library, LATT_LIBRARY_INITIALISED, LATT_UNKNOWN);
}

void libraries_merge(int64_t time_ns)
{
	if (!agent_lock_if_armed())
		return;
	struct merge_source source = { &own_memory, &agent->setup.layout, agent->setup.exe };
	if (merge_libraries(&agent->registry, &source, time_ns) != WALK_DONE)
		agent->replay_gap = "the loader's list of libraries is damaged";
	for (struct object *object = first_new(); object; object = object->next)
		adopt(object);
	rules_end_unloading();
	dispatch_deliver_and_unlock();
	libraries_prepare();
}

void libraries_prepare(void)
{
	bool any = false;
	for (struct object *object = first_unprepared(); object && agent->armed;
	     object = object->next) {
		struct library *library = object->extra;
		if (!library || library->prepared || !own_link_entry(library->link_map).relocated)
			continue;
		any = library->prepared = true;
		agent->unprepared_count--;
		if (library->state == LATT_LIBRARY_MAPPED)
			library->state = LATT_LIBRARY_RELOCATED; // No replay tells the two apart.
		bindings_offer(library);
		slots_wrap_library(library);
		entries_offer(library);
		probes_offer(library);
		if (agent->follows_destructors)
			stand_ins_await_destructors(library);
	}
	if (any)
		slots_retry_unresolved();
}

void library_forget(struct object *object)
{
	struct library *library = object->extra;
	if (!library)
		return;
	agent->unprepared_count -= !library->prepared;
	stand_ins_forget(library);
	bindings_forget(library);
	slots_forget(library);
	if (!library->is_loader) {
		chains_forget(object->start, object->end);
		sites_drop(object->start, object->end);
		rules_remove_library(object->start);
	}
	arena_release(&agent->arena, library, sizeof(*library));
}

void libraries_release(void)
{
	agent->unprepared_count = 0;
	FOR_EACH_LIBRARY (library) {
		stand_ins_remove(library);
		slots_forget(library);
	}
	rules_remove_all();
}
