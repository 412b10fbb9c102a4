#include "libattach/inject/borrow.h"

#include <linux/futex.h>
#include <sys/ptrace.h>

#include "libattach/base/clock.h"
#include "libattach/base/scope.h"
#include "libattach/core/sys.h"
#include "libattach/process/tasks.h"
#include "proto/mailbox.h"

// A fault that is blocked resets the program's handler for it.
#define FAULTS                                                                                \
	(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) | \
	 SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))
// setuid() holds a lock that pthread_create needs until every thread has handled this signal.
#define LEFT_UNBLOCKED (FAULTS | SIGNAL_BIT(DOORBELL_SIGNAL))

#define GET_RSEQ_CONFIGURATION 0x420f // Linux 5.13
#define RSEQ_SECTION_POINTER 8	      // struct rseq's rseq_cs

// An older kernel does not say where a thread has registered, but glibc does for its own.
static uint64_t find_rseq_area(const struct tracee *tracee, const struct entry_points *entry_points)
{
	struct {
		uint64_t address, unused[2];
	} area;
	if (ptrace(GET_RSEQ_CONFIGURATION, tracee->tid, sizeof(area), &area) >= 0)
		return area.address;
	return entry_points->has_rseq
		       ? arch_thread_pointer(&tracee->registers) + entry_points->rseq_offset
		       : 0;
}

// The kernel aborts a restartable sequence as the thread returns to it. After our code has run, it
// will have forgotten that the thread was in one.
static void abort_restartable_sequence(const struct tracee *tracee, uint64_t area,
				       struct registers *registers)
{
	const struct reader *reader = &tracee->process->reader;
	struct {
		uint64_t unused, start, length, abort;
	} section;
	uint64_t address = area ? read_word_or_0(reader, area + RSEQ_SECTION_POINTER) : 0;
	if (address && READ_VALUE(reader, address, &section) &&
	    arch_pc(registers) - section.start < section.length)
		arch_set_pc(registers, section.abort);
}

static bool write_frame(struct borrow *borrow, uint64_t stack_low)
{
	struct latt_process *process = borrow->tracee->process;
	struct signal_frame frame;
	if (!arch_signal_frame_build(&process->reader, &borrow->registers, &borrow->vectors,
				     borrow->signal_mask, borrow->gadgets, &frame))
		return false;
	AUTO_FREE void *data = frame.data;
	if (frame.address < stack_low)
		return false;
	struct latt_error *error = process_write(process, frame.address, data, frame.size);
	bool written = !error;
	latt_error_destroy(error);
	borrow->frame = frame.address;
	return written;
}

// Sets the thread on its way back through the frame, and blocks its signals: the helper thread
// inherits the mask, and must never take one. The registers come first, since only the frame would
// undo the mask.
static bool take_over(struct borrow *borrow)
{
	struct tracee *tracee = borrow->tracee;
	struct registers registers = borrow->registers;
	uint64_t mask = borrow->signal_mask | ~LEFT_UNBLOCKED;
	arch_enter_system_call(&registers, borrow->gadgets, borrow->frame,
			       &(struct system_call){ SYS_getpid });
	tracee->borrowed = arch_registers_set(tracee->tid, &registers) &&
			   ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof(mask), &mask) == 0;
	return tracee->borrowed;
}

bool borrow_begin(struct borrow *borrow, struct tracee *tracee,
		  const struct entry_points *entry_points, uint64_t stack_low, int64_t timeout_ns)
{
	*borrow = (struct borrow){ tracee, &entry_points->gadgets, timeout_ns, tracee->registers };
	abort_restartable_sequence(tracee, find_rseq_area(tracee, entry_points),
				   &borrow->registers);
	if (ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof(uint64_t), &borrow->signal_mask) < 0 ||
	    !arch_vector_state_get(tracee->tid, &borrow->vectors))
		return false;
	if (write_frame(borrow, stack_low) && take_over(borrow))
		return true;
	free(borrow->vectors.data);
	return false;
}

static bool has_faulted(const struct tracee *tracee)
{
	siginfo_t info;
	return tracee_signal_info(tracee, &info) && FAULTS & SIGNAL_BIT(info.si_signo) &&
	       info.si_code > 0;
}

// This catches an allocator that we did not recognise, stopped under its own lock.
static bool waits_for_own_mutex(const struct tracee *tracee,
				const struct __ptrace_syscall_info *info)
{
	return info->entry.nr == SYS_futex &&
	       (info->entry.args[1] & FUTEX_CMD_MASK) == FUTEX_WAIT &&
	       task_holds_mutex(tracee->process, tracee->tid, info->entry.args[0]);
}

// Only at a trap does the kernel go on to restart the thread's own call from what we restore.
static struct borrow_result finish_call(struct borrow *borrow, enum borrow_outcome outcome)
{
	struct borrow_result result = { outcome };
	enum stop stop = tracee_interrupt(borrow->tracee, borrow->timeout_ns);
	if (stop == STOP_GONE || stop == STOP_NOT_YET)
		result.outcome = stop == STOP_GONE ? BORROW_GONE : BORROW_LATE;
	struct system_call unused;
	arch_system_call(&borrow->tracee->registers, &unused, &result.value);
	return result;
}

static struct borrow_result run(struct borrow *borrow, const struct registers *start)
{
	struct tracee *tracee = borrow->tracee;
	if (!arch_registers_set(tracee->tid, start))
		return (struct borrow_result){ BORROW_GONE };
	int64_t deadline_ns = clock_now_ns() + borrow->timeout_ns;
	for (;;) {
		tracee_continue_to_system_call(tracee);
		enum stop stop = tracee_wait(tracee, deadline_ns - clock_now_ns());
		if (stop == STOP_GONE || stop == STOP_NOT_YET)
			return (struct borrow_result){ stop == STOP_GONE ? BORROW_GONE
									 : BORROW_LATE };
		if (has_faulted(tracee)) {
			struct borrow_result result = { BORROW_FAULTED, .fault = tracee->signal };
			tracee->signal = 0;
			return result;
		}
		struct __ptrace_syscall_info info = { 0 };
		if (stop == STOP_SYSTEM_CALL)
			ptrace(PTRACE_GET_SYSCALL_INFO, tracee->tid, sizeof(info), &info);
		if (info.op != PTRACE_SYSCALL_INFO_ENTRY)
			continue;
		if (info.stack_pointer == borrow->frame &&
		    info.instruction_pointer == borrow->gadgets->system_call + ARCH_SYSCALL_SIZE)
			return finish_call(borrow, BORROW_DONE);
		borrow->has_slept |=
			info.entry.nr == SYS_nanosleep || info.entry.nr == SYS_clock_nanosleep;
		if (waits_for_own_mutex(tracee, &info)) {
			struct registers registers = borrow->registers;
			borrow->own_mutex = info.entry.args[0];
			arch_divert_system_call(&registers, borrow->gadgets, borrow->frame);
			arch_registers_set(tracee->tid, &registers);
			return finish_call(borrow, BORROW_DEADLOCKED);
		}
		// Code that spins through system calls would never let the wait above run out.
		if (clock_now_ns() > deadline_ns) {
			tracee_continue(tracee);
			return (struct borrow_result){ BORROW_LATE };
		}
	}
}

struct borrow_result borrow_system_call(struct borrow *borrow, const struct system_call *call)
{
	struct registers registers = borrow->registers;
	arch_enter_system_call(&registers, borrow->gadgets, borrow->frame, call);
	return run(borrow, &registers);
}

struct borrow_result borrow_run_stub(struct borrow *borrow, uint64_t entry)
{
	struct registers registers = borrow->registers;
	arch_enter_stub(&registers, borrow->gadgets, borrow->frame, entry);
	return run(borrow, &registers);
}

// The registers come last: until then the thread would still return through the frame. One that has
// slept for us is left to do that, since the frame makes its call again.
void borrow_end(struct borrow *borrow)
{
	struct tracee *tracee = borrow->tracee;
	bool at_trap = tracee->stop == STOP_TRAP || tracee->stop == STOP_JOB_CONTROL;
	bool by_frame = tracee->stop == STOP_NOT_YET || (borrow->has_slept && at_trap);
	if (!by_frame && arch_vector_state_set(tracee->tid, &borrow->vectors) &&
	    ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof(uint64_t), &borrow->signal_mask) == 0 &&
	    arch_registers_set(tracee->tid, &borrow->registers))
		tracee->borrowed = false;
	free(borrow->vectors.data);
}
