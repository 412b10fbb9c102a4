// The `functions` tool: calls and time of chosen functions, by stack. A function's time leaves out
// that of the chosen ones which it calls. It has the options of tally.h, and:
//
//   match=MPI_*+read   calls between libraries
//   entries            with `match`: the patchable entries of functions, whoever calls them
//   instrumentation    instead: all that were built with -finstrument-functions
#include "tools/pattern.h"
#include "tools/tally/libraries.h"
#include "tools/tally/tally.h"

enum {
	TIME,
	CALLS
};

struct thread {
	int64_t counted_ns; // What hooked calls have been given so far.

	struct entry *current; // The innermost instrumented function that we saw entered.
	size_t depth, beyond;  // How many are open; and how many more, that have no entry.
	int64_t since_ns;
};

// This clock stands still for as long as other hooked calls have taken.
static void enter(struct latt_tool *tool, struct latt_call *call, void *context)
{
	const struct thread *thread = latt_thread_data(tool);
	if (thread && tally.is_counting)
		call->data = (uint64_t)(now_ns() - thread->counted_ns);
}

static void leave(struct latt_tool *tool, struct latt_call *call, void *context)
{
	struct thread *thread = latt_thread_data(tool);
	if (!thread || !call->data)
		return;
	int64_t end_ns = now_ns(), time_ns = end_ns - thread->counted_ns - (int64_t)call->data;
	if (!*call->function_data)
		*call->function_data = (void *)table_text(call->function);
	// Of one that was left by an exception, we know only who called it.
	struct stack stack = { 1, true, { (uint64_t)call->caller - 1 } };
	if (call->returned)
		stack_take(tool, &stack);
	else
		time_ns = 0;
	struct entry *entry = table_find(&stack, *call->function_data, NULL);
	entry_add(entry, TIME, time_ns);
	entry_add(entry, CALLS, 1);
	thread->counted_ns += time_ns + now_ns() - end_ns;
}

static struct thread *end_lap(struct latt_tool *tool)
{
	struct thread *thread = tally.is_counting ? latt_thread_data(tool) : NULL;
	if (thread && thread->current)
		entry_add(thread->current, TIME, now_ns() - thread->since_ns);
	return thread;
}

static void enter_instrumented(struct latt_tool *tool, struct latt_call *call, void *context)
{
	struct thread *thread = end_lap(tool);
	if (!thread)
		return;
	struct stack stack;
	stack.depth = 1;
	stack.truncated = false;
	stack.frames[0] = call->arguments[0];
	struct entry *entry = thread->beyond || thread->depth == TABLE_MAX_DEPTH
				      ? NULL
				      : table_find(&stack, NULL, thread->current);
	if (entry && !table_is_overflow(entry)) {
		entry_add(entry, CALLS, 1);
		thread->current = entry;
		thread->depth++;
	} else {
		tally.dropped++;
		thread->beyond++;
	}
	thread->since_ns = now_ns();
}

// A longjmp() leaves functions without a word, and some were entered before we came.
static void leave_instrumented(struct latt_tool *tool, struct latt_call *call, void *context)
{
	struct thread *thread = end_lap(tool);
	if (!thread)
		return;
	for (bool found = thread->beyond; !found && thread->current; thread->depth--) {
		found = FRAME_ADDRESS(thread->current->frames[0]) == call->arguments[0];
		thread->current = thread->current->parent;
	}
	thread->beyond -= thread->beyond > 0;
	thread->since_ns = now_ns();
}

static int hook_instrumented(struct latt_tool *tool)
{
	return latt_hook(tool, "__cyg_profile_func_exit", NULL, leave_instrumented, NULL, NULL,
			 LATT_WRAP_OPTIONAL)
		       ?: latt_hook(tool, "__cyg_profile_func_enter", NULL, enter_instrumented,
				    NULL, NULL, 0);
}

static int start(struct latt_tool *tool)
{
	char buffer[PATTERN_SIZE];
	const char *match = pattern_from_option(latt_option(tool, "match"), buffer);
	unsigned flags = latt_option(tool, "entries") ? LATT_HOOK_ENTRIES : 0;
	if (latt_option(tool, "instrumentation"))
		return tally_explain(tool, hook_instrumented(tool));
	if (!match) {
		latt_log(tool, "name the functions, as in functions:match=MPI_*");
		return -EINVAL;
	}
	return pattern_explain(tool, match,
			       latt_hook(tool, match, NULL, enter, leave, NULL, flags));
}

static int join(struct latt_tool *tool)
{
	latt_log(tool, "another client is timing functions there; end that one first");
	return -EBUSY;
}

const struct tally_kind tally_kind = {
	{ "time", "calls" },
	start,
	join,
};
