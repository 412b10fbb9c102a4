// The frame that rt_sigreturn expects, built as the kernel would for a signal handler.
#include <cpuid.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "arch/engine.h"
#include "proto/macros.h"

#define RED_ZONE 128
#define XSAVE_ALIGNMENT 64
#define XSAVE_SOFTWARE_BYTES 464 // ptrace puts the enabled features here; a frame, _fpx_sw_bytes.
#define XSAVE_HEADER 512	 // It begins with the features that are in use.
#define XSAVE_LEGACY_SIZE 576
#define XSAVE_TILE_DATA (1ULL << 18)
#define CONTEXT_FLAGS 7 // UC_FP_XSTATE | UC_SIGCONTEXT_SS | UC_STRICT_RESTORE_SS
#define MOV_TO_EAX 0xb8

// The kernel's struct rt_sigframe.
struct frame_head {
	uint64_t return_address;
	uint64_t flags;
	uint64_t link;
	stack_t alternate_stack;
	struct sigcontext context;
	uint64_t signal_mask;
	siginfo_t unused;
};

// cpuid traps to the hypervisor, so it is asked as little as possible: components lie in order,
// and the kernel's size is right unless we leave out AMX's tiles. The kernel refuses a frame with
// those from a process that never asked for them.
static size_t xsave_size(const struct vector_state *vectors, uint64_t features)
{
	if (features == word_at(vectors->data, XSAVE_SOFTWARE_BYTES))
		return vectors->size;
	size_t end = XSAVE_LEGACY_SIZE;
	for (unsigned int bit = 2; bit < 64; bit++) {
		unsigned int size, offset, unused_c, unused_d;
		if (features >> bit & 1 &&
		    __get_cpuid_count(0xd, bit, &size, &offset, &unused_c, &unused_d))
			end = GREATER(end, (size_t)offset + size);
	}
	return LESSER(end, vectors->size);
}

static void fill_vectors(char *area, const struct vector_state *vectors)
{
	if (vectors->size == FXSAVE_SIZE) {
		memcpy(area, vectors->data, XSAVE_SOFTWARE_BYTES);
		return;
	}
	uint64_t features = word_at(vectors->data, XSAVE_SOFTWARE_BYTES);
	if (!(word_at(vectors->data, XSAVE_HEADER) & XSAVE_TILE_DATA))
		features &= ~XSAVE_TILE_DATA;
	uint32_t size = (uint32_t)xsave_size(vectors, features), magic = FP_XSTATE_MAGIC2;
	struct _fpx_sw_bytes software = { .magic1 = FP_XSTATE_MAGIC1,
					  .extended_size = size + sizeof(magic),
					  .xstate_bv = features,
					  .xstate_size = size };
	memcpy(area, vectors->data, size);
	memcpy(area + XSAVE_SOFTWARE_BYTES, &software, sizeof(software));
	// Some kernels look for the closing word where the frame says, and some at their own size.
	memcpy(area + size, &magic, sizeof(magic));
	memcpy(area + vectors->size, &magic, sizeof(magic));
}

// rt_sigreturn makes the kernel forget what restart_syscall would resume, which then fails with
// EINTR. So we make the first call again, where the code before it gives its number away.
static uint64_t number_to_repeat(const struct reader *reader, const struct user_regs_struct *r)
{
	unsigned char move[5];
	if (r->orig_rax != SYS_restart_syscall ||
	    !read_bytes(reader, r->rip - ARCH_SYSCALL_SIZE - sizeof(move), move, sizeof(move)) ||
	    move[0] != MOV_TO_EAX)
		return r->orig_rax;
	uint32_t number = int_at(move, 1);
	bool restartable = number == SYS_nanosleep || number == SYS_clock_nanosleep ||
			   number == SYS_poll || number == SYS_futex;
	return restartable ? number : r->orig_rax;
}

static struct sigcontext context_of(const struct reader *reader, const struct user_regs_struct *r)
{
	bool repeat = (long)r->orig_rax >= 0 && is_restart_result((long)r->rax);
	// clang-format off
	return (struct sigcontext){
		.r8 = r->r8, .r9 = r->r9, .r10 = r->r10, .r11 = r->r11,
		.r12 = r->r12, .r13 = r->r13, .r14 = r->r14, .r15 = r->r15,
		.rdi = r->rdi, .rsi = r->rsi, .rbp = r->rbp, .rbx = r->rbx,
		.rdx = r->rdx, .rcx = r->rcx, .rsp = r->rsp, .eflags = r->eflags,
		.rax = repeat ? number_to_repeat(reader, r) : r->rax,
		.rip = repeat ? r->rip - ARCH_SYSCALL_SIZE : r->rip,
		.cs = (unsigned short)r->cs,
		.__pad0 = (unsigned short)r->ss,
	};
	// clang-format on
}

bool arch_signal_frame_build(const struct reader *reader, const struct registers *registers,
			     const struct vector_state *vectors, uint64_t signal_mask,
			     const struct gadgets *gadgets, struct signal_frame *ret)
{
	uint64_t top = registers->raw.rsp - RED_ZONE;
	uint64_t area = ALIGN_DOWN(top - vectors->size - FP_XSTATE_MAGIC2_SIZE, XSAVE_ALIGNMENT);
	uint64_t address = ALIGN_DOWN(area - sizeof(struct frame_head), 16) - sizeof(uint64_t);
	struct frame_head *head = calloc(1, top - address);
	if (!head)
		return false;
	*head = (struct frame_head){
		.return_address = gadgets->sigreturn,
		.flags = CONTEXT_FLAGS,
		// Invalid on purpose: the kernel then leaves the thread's sigaltstack as it is.
		.alternate_stack.ss_flags = SS_ONSTACK | SS_DISABLE,
		.context = context_of(reader, &registers->raw),
		.signal_mask = signal_mask,
	};
	head->context.__fpstate_word = area;
	fill_vectors((char *)head + (area - address), vectors);
	*ret = (struct signal_frame){ address, top - address, head };
	return true;
}
