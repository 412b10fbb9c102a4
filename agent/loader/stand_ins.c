// At start-up and at exit the loader reads these entries without its lock. So from another thread
// we swap only pointers that are each right by themselves.
#include "agent/loader/stand_ins.h"

#include <string.h>

#include "agent/agent.h"
#include "agent/base/lasting.h"
#include "agent/loader/lock.h"
#include "agent/patch/closure.h"
#include "agent/tools/at_exit.h"
#include "agent/tools/dispatch.h"
#include "proto/macros.h"

typedef void constructor(int argc, char **argv, char **environment);

// The closure stands in for DT_INIT, and then as the one entry of DT_INIT_ARRAY.
struct init_stand_in {
	Elf64_Dyn init, array, array_size;
	const Elf64_Dyn *own_init, *own_array, *own_array_size;
	uint64_t link_map;
	void *closure;
	bool in_array;
};

// `first` takes the place of the destructor that runs first, in a copy of DT_FINI_ARRAY. `last`
// stands in for DT_FINI.
struct fini_stand_in {
	Elf64_Dyn fini, array;
	const Elf64_Dyn *own_fini, *own_array;
	uint64_t link_map;
	void *first, *last, *own_first;
	_Atomic bool begun;
	size_t count;
	void *entries[];
};

static const Elf64_Dyn *_Atomic *entries_of(uint64_t link_map)
{
	return (const Elf64_Dyn *_Atomic *)(link_map + LINK_MAP_INFO);
}

static void *address_in(uint64_t link_map, const Elf64_Dyn *entry)
{
	return (void *)(*(const uint64_t *)link_map + entry->d_un.d_ptr);
}

static Elf64_Dyn entry_for(uint64_t link_map, int64_t tag, const void *address)
{
	return (Elf64_Dyn){ tag, { .d_ptr = (uint64_t)address - *(const uint64_t *)link_map } };
}

// Returns the library with the loader's lock held, or NULL without it.
static struct library *lock_library(uint64_t link_map)
{
	if (loader_lock(LOADER_WAIT_FOR_GOOD))
		return NULL;
	struct library *library = library_of(link_map);
	if (!library)
		loader_unlock();
	return library;
}

static void release_init(struct init_stand_in *stand_in)
{
	if (stand_in)
		closure_destroy(stand_in->closure);
	lasting_release(stand_in, sizeof(*stand_in));
}

static void begin_constructors(struct init_stand_in *stand_in)
{
	entries_of(stand_in->link_map)[DT_INIT] = stand_in->own_init;
	struct library *library = lock_library(stand_in->link_map);
	if (!library)
		return;
	library->init_stand_in = NULL;
	libraries_prepare();
	library_advance(library, LATT_LIBRARY_INITIALISING);
	loader_unlock();
}

static void end_constructors(struct init_stand_in *stand_in)
{
	struct library *library = lock_library(stand_in->link_map);
	if (!library)
		return;
	release_init(stand_in);
	library_advance(library, LATT_LIBRARY_INITIALISED);
	loader_unlock();
}

static void construct(constructor *function, const struct call_frame *frame)
{
	function((int)frame->arguments[0], (char **)frame->arguments[1],
		 (char **)frame->arguments[2]);
}

static void *run_constructors(void *context, struct call_frame *frame)
{
	struct init_stand_in *stand_in = context;
	uint64_t link_map = stand_in->link_map;
	const Elf64_Dyn *_Atomic *entries = entries_of(link_map);
	if (stand_in->in_array) {
		entries[DT_INIT_ARRAY] = stand_in->own_array;
		entries[DT_INIT_ARRAYSZ] = stand_in->own_array_size;
		FOR_EACH (function, (constructor **)address_in(link_map, stand_in->own_array),
			  stand_in->own_array_size->d_un.d_val / sizeof(void *))
			construct(*function, frame);
		end_constructors(stand_in);
		return arch_return;
	}
	begin_constructors(stand_in);
	if (stand_in->own_init)
		construct(address_in(link_map, stand_in->own_init), frame);
	stand_in->in_array = entries[DT_INIT_ARRAY];
	if (stand_in->in_array) {
		stand_in->own_array = atomic_exchange(&entries[DT_INIT_ARRAY], &stand_in->array);
		stand_in->own_array_size =
			atomic_exchange(&entries[DT_INIT_ARRAYSZ], &stand_in->array_size);
	} else {
		end_constructors(stand_in);
	}
	return arch_return;
}

void stand_ins_await_constructors(struct library *library)
{
	uint64_t link_map = library->link_map;
	struct init_stand_in *stand_in = lasting_allocate(sizeof(*stand_in));
	if (stand_in)
		stand_in->closure = closure_create(run_constructors, stand_in);
	if (!stand_in || !stand_in->closure) {
		release_init(stand_in);
		dispatch_loss(2);
		return;
	}
	stand_in->link_map = link_map;
	stand_in->init = entry_for(link_map, DT_INIT, stand_in->closure);
	stand_in->array = entry_for(link_map, DT_INIT_ARRAY, &stand_in->closure);
	stand_in->array_size = (Elf64_Dyn){ DT_INIT_ARRAYSZ, { sizeof(void *) } };
	stand_in->own_init = entries_of(link_map)[DT_INIT];
	entries_of(link_map)[DT_INIT] = &stand_in->init;
	library->init_stand_in = stand_in;
}

static void release_fini(struct fini_stand_in *stand_in)
{
	if (!stand_in)
		return;
	closure_destroy(stand_in->first);
	closure_destroy(stand_in->last);
	lasting_release(stand_in, sizeof(*stand_in) + stand_in->count * sizeof(void *));
}

static void restore_fini(const struct fini_stand_in *stand_in)
{
	entries_of(stand_in->link_map)[DT_FINI_ARRAY] = stand_in->own_array;
	entries_of(stand_in->link_map)[DT_FINI] = stand_in->own_fini;
}

static void *begin_destructors(void *context, struct call_frame *frame)
{
	struct fini_stand_in *stand_in = context;
	struct library *library =
		atomic_exchange(&stand_in->begun, true) ? NULL : lock_library(stand_in->link_map);
	if (library) {
		library_advance(library, LATT_LIBRARY_FINISHING);
		loader_unlock();
	}
	return stand_in->own_first;
}

static bool awaits_more_destructors(void)
{
	FOR_EACH_LIBRARY (library)
		if (library->fini_stand_in && library->state >= LATT_LIBRARY_INITIALISING)
			return true;
	return false;
}

static void *end_destructors(void *context, struct call_frame *frame)
{
	struct fini_stand_in *stand_in = context;
	begin_destructors(stand_in, frame);
	restore_fini(stand_in);
	if (stand_in->own_fini)
		((void (*)(void))address_in(stand_in->link_map, stand_in->own_fini))();
	struct library *library = lock_library(stand_in->link_map);
	if (!library)
		return arch_return;
	library->fini_stand_in = NULL;
	release_fini(stand_in);
	library_report(library, LATT_EVENT_LIBRARY_FINI_END);
	bool was_last = agent->exiting && !awaits_more_destructors();
	loader_unlock();
	if (was_last)
		tools_finish_after_destructors();
	return arch_return;
}

void stand_ins_await_destructors(struct library *library)
{
	uint64_t link_map = library->link_map;
	const Elf64_Dyn *_Atomic *entries = entries_of(link_map);
	if (library->is_loader || lasting_holds(entries[DT_FINI]))
		return;
	size_t size = entries[DT_FINI_ARRAY] ? entries[DT_FINI_ARRAYSZ]->d_un.d_val : 0;
	struct fini_stand_in *stand_in = lasting_allocate(sizeof(*stand_in) + size);
	if (stand_in) {
		stand_in->count = size / sizeof(void *);
		stand_in->first = closure_create(begin_destructors, stand_in);
		stand_in->last = closure_create(end_destructors, stand_in);
	}
	if (!stand_in || !stand_in->first || !stand_in->last) {
		release_fini(stand_in);
		agent->replay_gap = "there are too many libraries to follow their destructors";
		return;
	}
	stand_in->link_map = link_map;
	stand_in->own_fini = entries[DT_FINI];
	stand_in->own_array = entries[DT_FINI_ARRAY];
	stand_in->fini = entry_for(link_map, DT_FINI, stand_in->last);
	stand_in->array = entry_for(link_map, DT_FINI_ARRAY, stand_in->entries);
	entries[DT_FINI] = &stand_in->fini;
	if (stand_in->count) {
		memcpy(stand_in->entries, address_in(link_map, stand_in->own_array), size);
		stand_in->own_first = stand_in->entries[stand_in->count - 1];
		stand_in->entries[stand_in->count - 1] = stand_in->first;
		entries[DT_FINI_ARRAY] = &stand_in->array;
	}
	library->fini_stand_in = stand_in;
}

int stand_ins_follow_destructors(void)
{
	int result = loader_lock(LOADER_PATIENCE_MS);
	if (result)
		return result;
	agent->follows_destructors = true;
	FOR_EACH_LIBRARY (library)
		if (library->prepared && library->state < LATT_LIBRARY_FINISHING)
			stand_ins_await_destructors(library);
	loader_unlock();
	return 0;
}

int stand_ins_stay(struct latt_tool *handle, bool stays)
{
	struct tool *tool = tool_of_handle(handle);
	int result = tool_is_live(tool) ? stand_ins_follow_destructors() : -ESHUTDOWN;
	if (!result)
		tool->stays_for_destructors = stays;
	return result;
}

// One that the loader may have reached is left to release itself.
void stand_ins_remove(struct library *library)
{
	const Elf64_Dyn *_Atomic *entries = entries_of(library->link_map);
	struct init_stand_in *init = (void *)entries[DT_INIT];
	struct fini_stand_in *fini = (void *)entries[DT_FINI];
	if (lasting_holds(init)) {
		entries[DT_INIT] = init->own_init;
		struct link_entry entry;
		if (link_entry_read(&own_memory, &agent->setup.layout, library->link_map, &entry) &&
		    !entry.init_called)
			release_init(init);
	}
	if (lasting_holds(fini) && !fini->begun) {
		restore_fini(fini);
		if (!agent->exiting)
			release_fini(fini);
	}
	library->init_stand_in = NULL;
	library->fini_stand_in = NULL;
}

void stand_ins_forget(struct library *library)
{
	release_init(library->init_stand_in);
	release_fini(library->fini_stand_in);
}
