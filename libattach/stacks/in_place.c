// The stack of a thread that is off the CPU, read where it is. The thread notices nothing, and what
// we read counts only if the thread has not run meanwhile.
#include <string.h>

#include "libattach/base/clock.h"
#include "libattach/base/scope.h"
#include "libattach/broker/client.h"
#include "libattach/stacks/survey.h"
#include "libattach/symbols/module_elf.h"

#define KERNEL_WORKER_FLAGS 0x4010 // PF_USER_WORKER and PF_IO_WORKER
// A thread that we have seen in a transfer is not stopped for this long. One that we have only seen
// running is first watched for a shorter time.
#define AFTER_TRANSFER_NS (20 * NS_PER_MS)
#define FIRST_WATCH_NS NS_PER_MS

static void start_iterator(struct survey *survey)
{
	bool brokered = broker_is_there() && !programs_are_permitted();
	struct latt_error *error = brokered ? broker_begin_registers(&survey->broker)
					    : task_iterator_init(&survey->iterator);
	survey->iterator_state = error	    ? ITERATOR_MISSING
				 : brokered ? ITERATOR_BROKERED
					    : ITERATOR_OWN;
	if (error)
		survey->why_no_iterator = pool_copy_text(survey->pool, latt_error_message(error));
	latt_error_destroy(error);
}

void in_place_deinit(struct survey *survey)
{
	if (survey->iterator_state == ITERATOR_BROKERED)
		broker_end(survey->broker);
	task_iterator_deinit(&survey->iterator);
}

static bool ask_iterator(const struct survey *survey, pid_t tid, struct registers *ret,
			 bool *on_cpu_ret)
{
	struct saved_registers saved;
	if (survey->iterator_state == ITERATOR_MISSING ||
	    (survey->iterator_state == ITERATOR_BROKERED
		     ? broker_read_registers(survey->broker, tid, &saved)
		     : task_iterator_read(&survey->iterator, tid, NULL, &saved)))
		return false;
	_Static_assert(sizeof(*ret) <= sizeof(saved.words), "the kernel's come first, then zeros");
	memcpy(ret, saved.words, sizeof(*ret));
	*on_cpu_ret = saved.on_cpu;
	return arch_in_native_mode(ret);
}

static struct unwind_start start_from(const struct activity *activity)
{
	static const unsigned int registers[] = { ARCH_DWARF_CALL_ARGUMENTS };
	struct unwind_start start = unwind_start_from_pc(activity->pc, activity->sp);
	for (size_t i = 0; activity->blocked && i < ARRAY_SIZE(registers); i++)
		unwind_start_set(&start, registers[i], activity->call.args[i]);
	return start;
}

// No frame so far has saved the frame pointer, so the register still has the value that the last
// one gave it. That function's prologue leaves a few choices. The right one yields a caller that
// has just made a call, and from there the rules lead to the root.
static void infer_frame_pointer(struct survey *survey, const struct unwind_start *start)
{
	struct unwinder *unwinder = &survey->unwinder;
	const struct reader *reader = &survey->process->reader;
	size_t known = unwinder->count;
	const struct frame *last = &unwinder->frames[known - 1];
	const struct library *library = loader_library_at(&survey->loader, last->inside);
	struct elf_segments segments;
	uint64_t function, end, choices[MAX_FRAME_POINTERS];
	if (!library || !link_entry_segments(reader, &library->entry, &segments) ||
	    !module_function_range(reader, &segments, last->inside, &function, &end))
		return;
	size_t count =
		arch_find_frame_pointers(reader, function, last->pc, unwinder->last_sp, choices);
	FOR_EACH (choice, choices, count) {
		struct unwind_start trial = *start;
		unwind_start_set(&trial, ARCH_DWARF_FRAME_POINTER, *choice);
		unwind(unwinder, &trial);
		const struct frame *caller = &unwinder->frames[known];
		if (unwinder->end == UNWIND_WHOLE && unwinder->count > known &&
		    unwinder->first_guess != known &&
		    (caller->signal || arch_follows_call(reader, caller->pc)))
			return;
	}
	unwind(unwinder, start);
}

// What the kernel has of a thread that is on a CPU is from its last interrupt or system call. That
// pc is true, but the stack has moved on.
static void keep_only_pc(struct survey *survey, struct capture *capture, uint64_t pc)
{
	struct unwinder *unwinder = &survey->unwinder;
	unwinder->count = 1;
	unwinder->frames[0] = (struct frame){ pc, pc };
	unwinder->end = UNWIND_NEEDS_MEMORY;
	unwinder->first_guess = 0;
	capture->activity.blocked = false;
	capture_keep(survey, capture, CAPTURE_MOVING);
}

// Returns false if the thread is not at rest.
static bool unwind_at_rest(struct survey *survey, struct capture *capture,
			   const struct activity *activity, bool hard)
{
	struct unwinder *unwinder = &survey->unwinder;
	struct unwind_start start = start_from(activity);
	if (activity->pc)
		unwind(unwinder, &start);
	if (!hard || (activity->pc && unwinder->end != UNWIND_NEEDS_REGISTER))
		return activity->pc;
	struct registers registers;
	bool on_cpu;
	if (!ask_iterator(survey, capture->tid, &registers, &on_cpu)) {
		if (activity->pc)
			infer_frame_pointer(survey, &start);
		return activity->pc;
	}
	if (!on_cpu)
		unwind_from_registers(unwinder, &registers);
	else if (!capture->count)
		keep_only_pc(survey, capture, arch_pc(&registers));
	return !on_cpu;
}

// For a thread that shows no registers.
static void note_absence(struct survey *survey, struct capture *capture)
{
	struct task_stat *stat = &capture->stat;
	if (!task_read_stat(survey->process, capture->tid, stat) ||
	    (stat->exiting && capture->tid != survey->process->pid)) {
		capture->progress = CAPTURE_GONE;
	} else if (stat->exiting || stat->flags & KERNEL_WORKER_FLAGS) {
		capture->progress = CAPTURE_DONE;
		capture->count = 0;
		capture->activity.blocked = false;
		capture->obstacle = stat->exiting ? "it has exited, and has no stack left"
						  : "it works for io_uring or the like, and never "
						    "leaves the kernel";
	}
}

static void grow_wary(struct capture *capture, const struct activity *activity)
{
	if (activity->cost == COST_HARM)
		capture->wary_until_ns = clock_now_ns() + AFTER_TRANSFER_NS;
	else if (!activity->pc && !capture->wary_until_ns)
		capture->wary_until_ns = clock_now_ns() + FIRST_WATCH_NS;
}

void capture_in_place(struct survey *survey, struct capture *capture, bool hard)
{
	const struct latt_process *process = survey->process;
	if (hard && survey->iterator_state == ITERATOR_UNTRIED)
		start_iterator(survey);
	capture->progress = CAPTURE_MOVING;
	task_read_stat(process, capture->tid, &capture->stat);
	AUTO_CLOSE int marks = task_open_run_marks(process, capture->tid);
	uint64_t mark = task_run_mark_from(process, capture->tid, marks);
	struct activity activity = { COST_RUNNING };
	if (!activity_read(process, capture->tid, &activity) ||
	    capture->stat.flags & KERNEL_WORKER_FLAGS) {
		note_absence(survey, capture);
		return;
	}
	grow_wary(capture, &activity);
	if (!unwind_at_rest(survey, capture, &activity, hard))
		return;
	struct capture seen = *capture;
	seen.activity = activity;
	capture_read_futex(survey, &seen);
	if (!mark || mark != task_run_mark_from(process, capture->tid, marks))
		return;
	*capture = seen;
	capture->run_mark = mark;
	capture->tried_hard = hard;
	capture_keep(survey, capture,
		     survey->unwinder.end == UNWIND_NEEDS_REGISTER ? CAPTURE_PARTIAL
								   : CAPTURE_DONE);
}
