// Where a borrowed thread enters the landing. Its stack pointer is at the signal frame that holds
// all of its state, and %r12 is the address of a `syscall; ret`.
//
// It ends in a getpid there. A tracer sees that call and restores the thread; if the tracer has
// died, the `ret` goes on to rt_sigreturn, which does the same.
#include <sys/syscall.h>

#include "libattach/core/landing.h"

	.section .text.entry, "ax", @progbits
	.globl stub_entry
	.hidden stub_entry
stub_entry:
	mov $1, %eax
	xchg %eax, stub_entry + LANDING_WIPED(%rip) // landing_status.stack_in_use
	test %eax, %eax
	jnz 1f
	mov %rsp, %rbx
	lea stub_entry + LANDING_SIZE(%rip), %rsp
	call stub_on_borrowed_thread
	mov %rbx, %rsp
	movl $0, stub_entry + LANDING_WIPED(%rip)
1:	mov $SYS_getpid, %eax
	jmp *%r12

	.section .note.GNU-stack, "", @progbits
