#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "arch/engine.h"
#include "libattach/base/file.h"

#define USER_CS_64 0x33
#define FLAG_TRAP 0x100ULL
#define FLAG_DIRECTION 0x400ULL
#define FLAG_ALIGNMENT_CHECK 0x40000ULL
#define NOT_IN_SYSCALL ((unsigned long long)-1)
#define MAX_XSAVE_SIZE 65536

bool arch_registers_get(pid_t tid, struct registers *ret)
{
	return ptrace(PTRACE_GETREGS, tid, NULL, &ret->raw) == 0;
}

bool arch_registers_set(pid_t tid, const struct registers *registers)
{
	return ptrace(PTRACE_SETREGS, tid, NULL, &registers->raw) == 0;
}

uint64_t arch_pc(const struct registers *registers)
{
	return registers->raw.rip;
}

uint64_t arch_sp(const struct registers *registers)
{
	return registers->raw.rsp;
}

uint64_t arch_thread_pointer(const struct registers *registers)
{
	return registers->raw.fs_base;
}

void arch_set_pc(struct registers *registers, uint64_t pc)
{
	registers->raw.rip = pc;
}

bool arch_in_native_mode(const struct registers *registers)
{
	return registers->raw.cs == USER_CS_64;
}

void arch_dwarf_registers(const struct registers *registers, uint64_t *ret)
{
	const struct user_regs_struct *r = &registers->raw;
	const uint64_t values[ARCH_DWARF_REGISTERS] = { r->rax, r->rdx, r->rcx, r->rbx, r->rsi,
							r->rdi, r->rbp, r->rsp, r->r8,	r->r9,
							r->r10, r->r11, r->r12, r->r13, r->r14,
							r->r15, r->rip };
	memcpy(ret, values, sizeof(values));
}

void arch_registers_from_sample(const uint64_t *values, struct registers *ret)
{
	*ret = (struct registers){ .raw.cs = USER_CS_64 };
	struct user_regs_struct *r = &ret->raw;
	unsigned long long *const fields[ARCH_SAMPLE_REGISTERS] = {
		&r->rax, &r->rbx, &r->rcx, &r->rdx, &r->rsi, &r->rdi, &r->rbp, &r->rsp, &r->rip,
		&r->r8,	 &r->r9,  &r->r10, &r->r11, &r->r12, &r->r13, &r->r14, &r->r15,
	};
	for (size_t i = 0; i < ARCH_SAMPLE_REGISTERS; i++)
		*fields[i] = values[i];
}

bool arch_system_call(const struct registers *registers, struct system_call *call_ret,
		      long *result_ret)
{
	const struct user_regs_struct *r = &registers->raw;
	*call_ret = (struct system_call){ (long)r->orig_rax,
					  { r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9 } };
	*result_ret = (long)r->rax;
	return call_ret->number >= 0;
}

void arch_set_result(struct registers *registers, long result)
{
	registers->raw.rax = (unsigned long long)result;
}

// The CPU that some hypervisors offer by default has no XSAVE, and then ptrace has only the older
// set.
bool arch_vector_state_get(pid_t tid, struct vector_state *ret)
{
	struct iovec area = { malloc(MAX_XSAVE_SIZE), MAX_XSAVE_SIZE };
	if (!area.iov_base ||
	    (ptrace(PTRACE_GETREGSET, tid, NT_X86_XSTATE, &area) < 0 &&
	     (errno != ENODEV || ptrace(PTRACE_GETREGSET, tid, NT_PRFPREG, &area) < 0))) {
		free(area.iov_base);
		return false;
	}
	*ret = (struct vector_state){ area.iov_len, area.iov_base };
	return true;
}

bool arch_vector_state_set(pid_t tid, const struct vector_state *state)
{
	long set = state->size == FXSAVE_SIZE ? NT_PRFPREG : NT_X86_XSTATE;
	return ptrace(PTRACE_SETREGSET, tid, set, &(struct iovec){ state->data, state->size }) == 0;
}

static void enter(struct registers *registers, uint64_t pc, uint64_t frame)
{
	struct user_regs_struct *r = &registers->raw;
	r->rip = pc;
	r->rsp = frame;
	r->eflags &= ~(FLAG_TRAP | FLAG_DIRECTION | FLAG_ALIGNMENT_CHECK);
	// Else the kernel could take rax for a restart code, and move rip back two bytes.
	r->orig_rax = NOT_IN_SYSCALL;
}

void arch_enter_system_call(struct registers *registers, const struct gadgets *gadgets,
			    uint64_t frame, const struct system_call *call)
{
	struct user_regs_struct *r = &registers->raw;
	enter(registers, gadgets->system_call, frame);
	r->rax = (unsigned long long)call->number;
	r->rdi = call->args[0];
	r->rsi = call->args[1];
	r->rdx = call->args[2];
	r->r10 = call->args[3];
	r->r8 = call->args[4];
	r->r9 = call->args[5];
}

void arch_enter_stub(struct registers *registers, const struct gadgets *gadgets, uint64_t frame,
		     uint64_t entry)
{
	enter(registers, entry, frame);
	registers->raw.r12 = gadgets->system_call;
}

bool arch_find_loader_call(const struct reader *reader, uint64_t entry, struct loader_call *ret)
{
	static const char endbr64[] = "\xf3\x0f\x1e\xfa";
	static const char call[] = "\x48\x89\xe7\xe8"; // mov %rsp,%rdi; call
	char code[12];
	if (!READ_VALUE(reader, entry, &code))
		return false;
	size_t at = memcmp(code, endbr64, strlen(endbr64)) == 0 ? strlen(endbr64) : 0;
	ret->returns_to = entry + at + strlen(call) + sizeof(int32_t);
	ret->function = ret->returns_to + (uint64_t)(int32_t)int_at(code, at + strlen(call));
	return memcmp(code + at, call, strlen(call)) == 0;
}

void arch_enter_loader(struct registers *registers, const struct loader_call *call)
{
	registers->raw.rdi = registers->raw.rsp;
	enter(registers, call->function, registers->raw.rsp - sizeof(uint64_t));
}

// The call becomes getpid. A seccomp filter may kill on -1, the usual way to cancel one.
void arch_divert_system_call(struct registers *registers, const struct gadgets *gadgets,
			     uint64_t frame)
{
	enter(registers, gadgets->system_call + ARCH_SYSCALL_SIZE, frame);
	registers->raw.orig_rax = SYS_getpid;
}

bool arch_has_shadow_stack(const char *status)
{
	const char *features = file_field(status, "x86_Thread_features");
	return features && strncmp(features, "shstk", strlen("shstk")) == 0;
}

void arch_old_pthread_layout(struct glibc_layout *layout)
{
	layout->pthread_size = 2304;
	layout->pthread_dtv = 8;
	layout->pthread_list = 704;
	layout->pthread_tid = 720;
	layout->pthread_cancelhandling = 776;
	layout->pthread_specific = 1296;
	layout->pthread_report_events = 1553;
	layout->pthread_start_routine = 1600;
	layout->pthread_eventbuf = 1616;
	layout->pthread_nextevent = 1640;
}
