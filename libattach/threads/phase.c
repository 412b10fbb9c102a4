#include "libattach/threads/phase.h"

#include <string.h>

#include "libattach/base/scope.h"
#include "libattach/core/gate.h"
#include "libattach/process/maps.h"
#include "libattach/threads/threads.h"
#include "proto/macros.h"

#define STACK_SCAN_SIZE ((uint64_t)256 << 10)

// The loader relocates the program last, and calls the first constructor soon after.
bool phase_is_past_loading(const struct loader *loader)
{
	if (!loader->count || !loader->libraries[0].entry.relocated)
		return false;
	FOR_EACH (library, loader->libraries, loader->count)
		if (library->entry.init_called)
			return true;
	return !link_map_is_changing(&loader->process->reader, &loader->layout);
}

uint64_t phase_find_gate(const struct latt_process *process)
{
	struct task_stat stat;
	struct gate gate;
	if (!task_read_stat(process, process->live_tid, &stat))
		return 0;
	uint64_t address =
		read_word_or_0(&process->reader, stat.stack_start - sizeof(uint64_t)) + GATE_STATE;
	return READ_VALUE(&process->reader, address, &gate) && gate.magic == GATE_MAGIC &&
			       gate.stage != GATE_OPEN
		       ? address
		       : 0;
}

// exit() ends in a call that never returns. So the address behind that call is on a stack only
// while the process is exiting, and no register is needed to tell it from a stale value.
static bool main_stack_has_exit_call(const struct loader *loader, const struct task_stat *stat)
{
	uint64_t size = 0, exit = loader_libc_symbol(loader, "exit", &size);
	struct mapping stack;
	if (!exit || !maps_query(loader->process, stat->stack_start, &stack))
		return false;
	uint64_t top = ALIGN_DOWN(stat->stack_start, 8);
	size_t length = LESSER(top - stack.start, STACK_SCAN_SIZE);
	AUTO_FREE uint64_t *words = malloc(length + 1);
	if (!words || !read_bytes(&loader->process->reader, top - length, words, length))
		return false;
	FOR_EACH (word, words, length / sizeof(*words))
		if (*word == exit + size)
			return true;
	return false;
}

enum latt_phase phase_read(const struct loader *loader)
{
	const struct latt_process *process = loader->process;
	if (loader->kind == LIBC_GLIBC && loader->result == WALK_DONE &&
	    !phase_is_past_loading(loader))
		return LATT_PHASE_LOADING;
	if (phase_find_gate(process))
		return LATT_PHASE_LOADING;
	struct thread_entry main_thread;
	struct task_stat stat;
	bool main_has_exited = process->live_tid != process->pid;
	if (!main_has_exited && !threads_find_entry(loader, process->pid, &main_thread))
		return LATT_PHASE_UNKNOWN;
	if (!main_has_exited && !main_thread.in_user_code)
		return LATT_PHASE_CONSTRUCTORS;
	if (loader->kind != LIBC_GLIBC)
		return main_has_exited ? LATT_PHASE_UNKNOWN : LATT_PHASE_MAIN;
	// The loader clears this flag as it runs the program's destructors, whichever thread exits.
	if (loader->count && !loader->libraries[0].entry.init_called)
		return LATT_PHASE_EXITING;
	bool exiting = task_read_stat(process, process->live_tid, &stat) &&
		       main_stack_has_exit_call(loader, &stat);
	return exiting ? LATT_PHASE_EXITING : LATT_PHASE_MAIN;
}
