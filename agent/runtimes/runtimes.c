#include "agent/runtimes/runtimes.h"

#include <string.h>

#include "agent/agent.h"
#include "agent/base/own_maps.h"
#include "agent/base/readable.h"
#include "agent/gpu/objects.h"
#include "agent/loader/libraries.h"
#include "agent/loader/lock.h"
#include "agent/runtimes/announced.h"
#include "agent/runtimes/following.h"
#include "agent/runtimes/init_calls.h"
#include "agent/runtimes/names.h"
#include "agent/tools/dispatch.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"

#define REFRESH_TIMEOUT_MS 1

static const struct runtime_adapter *adapter_of(const struct runtime_row *row)
{
	static const struct runtime_adapter none;
	FOR_EACH_ADAPTER (each)
		if (strcmp((*each)->name, row->name) == 0)
			return *each;
	return &none;
}

static void mark_stale(void)
{
	agent->runtimes.stale = true;
	agent_wake_control_thread();
}

// The caller holds the agent's lock.
static void set_state(struct runtime *runtime, enum latt_runtime_state state, int64_t time_ns)
{
	enum latt_runtime_state old = runtime->state;
	if (state == old || (state == LATT_RUNTIME_UNKNOWN && old != LATT_RUNTIME_LOADED))
		return;
	// It went from loaded to finalised unseen, so it was initialised in between.
	bool passed =
		state == LATT_RUNTIME_FINALISED && old == LATT_RUNTIME_LOADED && runtime->described;
	if (state == LATT_RUNTIME_INITIALISED || passed) {
		const char *version = runtime->facts.version;
		struct runtime_run run =
			runtime_read_run(runtime->row, &runtime->image, &runtime->facts, state);
		struct latt_event birth = {
			.kind = LATT_EVENT_RUNTIME_INIT,
			.time_ns = passed ? LATT_UNKNOWN : time_ns,
			.runtime = { runtime->row->name, *version ? version : NULL,
				     runtime->row->implementation, (int64_t)runtime->library_id,
				     run.rank, run.size, run.api },
		};
		registry_add(&agent->registry, &birth, (uint64_t)runtime);
	}
	runtime->state = state;
	runtime->instances += state == LATT_RUNTIME_INITIALISED;
	if (runtime->adapter->gpu)
		gpu_note_change();
	if (runtime->hooked && !runtime->adapter->fini_calls)
		mark_stale(); // Its hooks can go.
	if (state == LATT_RUNTIME_INITIALISED) {
		if (runtime->adapter->began)
			runtime->adapter->began(runtime, time_ns);
		return;
	}
	gpu_objects_end(runtime, time_ns);
	if (old == LATT_RUNTIME_INITIALISED && runtime->adapter->ending)
		runtime->adapter->ending(runtime, time_ns);
	struct object *object =
		registry_find(&agent->registry, LATT_EVENT_RUNTIME_INIT, (uint64_t)runtime);
	if (object)
		registry_remove(&agent->registry, object, time_ns);
}

static bool seek_version(void *context, const struct own_mapping *mapping)
{
	struct runtime *runtime = context;
	if (mapping->end <= runtime->image.entry.dynamic)
		return true;
	runtime_version_from_file_name(mapping->name, &runtime->facts);
	return false;
}

// The caller holds the agent's lock, and keeps the library loaded.
static void read_state(struct runtime *runtime, int64_t time_ns)
{
	struct runtime_image *image = &runtime->image;
	link_entry_read(&own_memory, image->layout, image->entry.address, &image->entry);
	if (!image->entry.relocated)
		return;
	if (!runtime->described && runtime->row->describe)
		runtime->row->describe(image, &runtime->facts);
	if (!runtime->described && runtime->row->version_in_file_name)
		own_maps_walk(seek_version, runtime);
	enum latt_runtime_state state = runtime_read_state(runtime->row, image, &runtime->facts);
	// A sweep can see a change before the call that makes it returns.
	if (time_ns == LATT_UNKNOWN && runtime->open_calls > 0)
		time_ns = sys_now_ns();
	set_state(runtime, state, time_ns);
	if (!runtime->described && runtime->adapter->gpu)
		gpu_note_change();
	runtime->described = true;
	requests_release_due();
}

static struct runtime *free_place(void)
{
	struct runtimes *runtimes = &agent->runtimes;
	FOR_EACH (runtime, runtimes->each, runtimes->count)
		if (!runtime->row && !runtime->left && !runtime->hooked)
			return runtime;
	return runtimes->count < MAX_RUNTIMES ? &runtimes->each[runtimes->count++] : NULL;
}

// It counts once it has its row.
static struct runtime *take_place(const struct object *library, const struct runtime_image *image)
{
	struct runtime *runtime = free_place();
	if (!runtime) {
		agent->replay_gap = "it has more than 64 runtimes";
		return NULL;
	}
	*runtime = (struct runtime){ .image = *image,
				     .library_id = library->birth.id,
				     .state = LATT_RUNTIME_LOADED };
	if (library->birth.time_ns == LATT_UNKNOWN) // Its constructors may have run unseen.
		mark_stale();
	return runtime;
}

static void add_runtimes_of(const struct object *library)
{
	struct runtime_image image = {
		&own_memory, &agent->setup.layout, library->birth.library.path,
		.program = agent->registry.oldest[LATT_EVENT_LIBRARY_LOAD]->identity,
		.is_readable = page_is_readable
	};
	if (!link_entry_read(&own_memory, image.layout, library->identity, &image.entry) ||
	    !runtime_image_read(&image))
		return;
	FOR_EACH_RUNTIME_KIND (rows) {
		const struct runtime_row *row = runtime_find_row(&image, *rows);
		struct runtime *runtime = row ? take_place(library, &image) : NULL;
		if (!runtime)
			continue;
		runtime->adapter = adapter_of(row);
		runtime->row = row;
	}
	struct announcer announcers[MAX_ANNOUNCERS];
	size_t count = announcers_find(&image, announcers);
	FOR_EACH (announcer, announcers, count) {
		struct runtime *runtime = *announcer->name ? take_place(library, &image) : NULL;
		if (!runtime)
			continue;
		runtime->announcer = *announcer;
		announcer_row(&runtime->announcer, &runtime->own_row, &runtime->facts);
		runtime->adapter = &announced_adapter;
		runtime->row = &runtime->own_row;
	}
}

static void on_library_load(const struct latt_event *event)
{
	if (event->ours)
		return;
	add_runtimes_of(agent->registry.newest[LATT_EVENT_LIBRARY_LOAD]);
	FOR_EACH_RUNTIME (runtime)
		if (runtime->row->reads_other_libraries && runtime->state == LATT_RUNTIME_LOADED)
			mark_stale();
}

static void on_library_unload(const struct latt_event *event)
{
	names_forget_code();
	FOR_EACH_RUNTIME (runtime) {
		if (runtime->library_id != event->id)
			continue;
		set_state(runtime, LATT_RUNTIME_ABSENT, event->time_ns);
		gpu_note_unload(runtime);
		if (runtime->attached && runtime->adapter->detach)
			runtime->adapter->detach(runtime, false);
		runtime->row = NULL;
		if (runtime->hooked)
			mark_stale();
	}
}

// A thread that is about to run a library's code keeps it loaded. So a runtime's birth comes
// before that of its workers.
static void on_thread_start(const struct latt_event *event)
{
	if (event->time_ns == LATT_UNKNOWN)
		return;
	FOR_EACH_RUNTIME (runtime)
		if (runtime->state == LATT_RUNTIME_LOADED && !runtime->row->reads_other_libraries) {
			const struct object *library =
				registry_find(&agent->registry, LATT_EVENT_LIBRARY_LOAD,
					      runtime->image.entry.address);
			if (library && object_holds(library, event->thread.start_routine))
				read_state(runtime, event->time_ns);
		}
}

void runtimes_observe(const struct latt_event *event)
{
	if (event->kind == LATT_EVENT_LIBRARY_LOAD)
		on_library_load(event);
	else if (event->kind == LATT_EVENT_LIBRARY_UNLOAD)
		on_library_unload(event);
	else if (event->kind == LATT_EVENT_THREAD_START)
		on_thread_start(event);
	else if (event->kind == LATT_EVENT_THREAD_EXIT)
		announced_thread_ends(event);
}

void runtime_check(struct runtime *runtime)
{
	if (!agent_lock_if_armed())
		return;
	// Only the loader's lock makes it safe to look at other libraries.
	if (runtime->row && runtime->row->reads_other_libraries)
		mark_stale();
	else if (runtime->row)
		read_state(runtime, sys_now_ns());
	dispatch_deliver_and_unlock();
	requests_await_due();
}

void runtime_report(struct runtime *runtime, enum latt_runtime_state state)
{
	if (!agent_lock_if_armed())
		return;
	if (runtime->row)
		set_state(runtime, state, sys_now_ns());
	requests_release_due();
	dispatch_deliver_and_unlock();
	requests_await_due();
}

// The caller holds the loader's lock.
static void settle(struct runtime *runtime)
{
	init_calls_update(runtime);
	if (!runtime->row || runtime->attached || !runtime->described)
		return;
	runtime->attached = true;
	if (runtime->adapter->attach)
		runtime->adapter->attach(runtime);
}

void runtimes_after_constructors(uint64_t link_map)
{
	FOR_EACH_RUNTIME (runtime) {
		if (runtime->image.entry.address != link_map || !agent_lock_if_armed())
			continue;
		read_state(runtime, sys_now_ns());
		dispatch_deliver_and_unlock();
		settle(runtime);
	}
}

// Under `run`, the loader holds no lock while it runs the first constructors.
static bool is_constructed(const struct runtime *runtime)
{
	const struct library *library = library_of(runtime->image.entry.address);
	return library && (library->is_program || library->state >= LATT_LIBRARY_INITIALISED);
}

void runtimes_refresh_in_loader(void)
{
	agent_lock();
	agent->runtimes.stale = false;
	FOR_EACH_RUNTIME (runtime)
		if (is_constructed(runtime))
			read_state(runtime, LATT_UNKNOWN);
	agent_unlock();
	FOR_EACH (place, agent->runtimes.each, agent->runtimes.count)
		settle(place);
}

bool runtimes_refresh(void)
{
	if (!agent->runtimes.stale)
		return true;
	if (loader_lock(REFRESH_TIMEOUT_MS))
		return false;
	runtimes_refresh_in_loader();
	loader_unlock();
	return true;
}

void runtimes_sweep(void)
{
	if (agent->runtimes.count)
		agent->runtimes.stale = true;
	runtimes_refresh();
}

void runtimes_forget(void)
{
	gpu_stop_all();
	following_update();
	names_forget_code();
	FOR_EACH_RUNTIME (runtime)
		if (runtime->attached && runtime->adapter->detach)
			runtime->adapter->detach(runtime, true);
	agent_lock();
	FOR_EACH_RUNTIME (runtime)
		runtime->row = NULL;
	agent_unlock();
	FOR_EACH (place, agent->runtimes.each, agent->runtimes.count)
		init_calls_update(place);
	agent->runtimes.count = 0;
	agent->runtimes.stale = false;
}
