#include "agent/loader_hook.h"

#include "agent/agent.h"
#include "agent/code_patch.h"
#include "agent/dispatch.h"
#include "agent/imports.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"

// Up to glibc 2.40 the loader's last call for a new library comes before it is relocated, which
// would undo our wrapping. The next moment is its first constructor. So we stand in for its DT_INIT
// until the first of the batch is called, and then wrap them all.
struct held_init {
	uint64_t link_map;
	const Elf64_Dyn *original;
	Elf64_Dyn stand_in;
};

#define MAX_HELD_INITS 1024

// Under the loader's lock. A child keeps them: a constructor may fork, and the loader carries on.
static struct held_init held_inits[MAX_HELD_INITS];
static size_t held_init_count;
static struct glibc_layout held_layout;
static struct code_patch loader_patch;

typedef void init_function(int argc, char **argv, char **environment);

static const Elf64_Dyn **init_entry_of(uint64_t link_map)
{
	return (const Elf64_Dyn **)(link_map + LINK_MAP_INFO) + DT_INIT;
}

static void before_constructors(int argc, char **argv, char **environment)
{
	init_function *own_init = NULL;
	while (held_init_count) {
		const struct held_init *held = &held_inits[--held_init_count];
		struct link_entry library;
		link_entry_read(&own_memory, &held_layout, held->link_map, &library);
		*init_entry_of(held->link_map) = held->original;
		if (agent->armed && library.relocated)
			imports_redirect(&library);
		// The loader sets this flag just before it makes the call that we took.
		if (library.init_called && held->original)
			own_init = (init_function *)(library.bias + held->original->d_un.d_ptr);
	}
	if (own_init)
		own_init(argc, argv, environment);
}

static void hold_init(const struct link_entry *library)
{
	if (held_init_count == MAX_HELD_INITS)
		return;
	struct held_init *held = &held_inits[held_init_count++];
	*held = (struct held_init){
		.link_map = library->address,
		.original = *init_entry_of(library->address),
		.stand_in = { DT_INIT, { .d_ptr = (uint64_t)before_constructors - library->bias } },
	};
	*init_entry_of(library->address) = &held->stand_in;
}

// A load that fails, or that another thread had begun before a fork, never reaches a constructor.
static bool release_held_init(void *context, const struct link_entry *library)
{
	const Elf64_Dyn **entry = init_entry_of(library->address);
	FOR_EACH (held, held_inits, held_init_count)
		if (*entry == &held->stand_in)
			*entry = held->original;
	return true;
}

static void release_held_inits(void)
{
	if (held_init_count)
		link_map_walk(&own_memory, &held_layout, release_held_init, NULL);
	held_init_count = 0;
}

// New libraries are the newest in the registry, and only the loader's lock holder changes those.
static void wrap_new_libraries(void)
{
	for (struct object *object = agent->registry.newest[LATT_EVENT_LIBRARY_LOAD];
	     object && !object->prepared; object = object->previous) {
		struct link_entry library;
		object->prepared = true;
		link_entry_read(&own_memory, &held_layout, object->identity, &library);
		if (library.relocated)
			imports_redirect(&library);
		else if (!library.namespace_id)
			hold_init(&library);
	}
}

static void merge(int64_t time_ns)
{
	struct merge_source source = { &own_memory, &agent->setup.layout, agent->setup.exe };
	if (merge_libraries(&agent->registry, &source, time_ns) != WALK_DONE)
		agent->replay_gap = "the loader's list of libraries is damaged";
}

void on_loader_event(void)
{
	// Whatever the loader does next, it is not the constructors that we were waiting for.
	release_held_inits();
	if (!agent->armed || link_map_is_changing(&own_memory, &agent->setup.layout) ||
	    !agent_lock_if_armed())
		return;
	merge(sys_now_ns());
	wrap_new_libraries();
	dispatch_deliver_and_unlock();
}

int loader_hook_install(void)
{
	held_layout = agent->setup.layout;
	return code_patch_apply(&loader_patch, (void *)held_layout.r_brk, arch_loader_event_entry);
}

void loader_hook_cut(void)
{
	imports_link();
	agent_lock();
	merge(LATT_UNKNOWN);
	wrap_new_libraries();
	agent_unlock();
}

static bool restore_imports(void *context, const struct link_entry *library)
{
	if (library->relocated)
		imports_restore(library);
	return true;
}

void loader_hook_remove(void)
{
	code_patch_revert(&loader_patch);
	release_held_inits();
	link_map_walk(&own_memory, &held_layout, restore_imports, NULL);
	imports_unlink();
}
