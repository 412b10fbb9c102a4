// x86-64's registers and constants, for arch/engine.h.
#pragma once

#include <linux/audit.h>
#include <sys/user.h>

struct registers {
	struct user_regs_struct raw;
};

#define FXSAVE_SIZE sizeof(struct user_fpregs_struct) // Of the vector state, with no XSAVE.

#define ARCH_AUDIT AUDIT_ARCH_X86_64
#define ARCH_DWARF_REGISTERS 17
#define ARCH_DWARF_FRAME_POINTER 6
#define ARCH_DWARF_SP 7
#define ARCH_DWARF_CALL_ARGUMENTS 5, 4, 1, 10, 8, 9 // Of a system call.
#define ARCH_SAMPLE_MASK 0xff01ff // The general registers and rip, as perf numbers them.
#define ARCH_SAMPLE_REGISTERS 17
#define ARCH_SYSCALL_SIZE 2
#define ARCH_BREAKPOINT_LENGTH 8 // What perf wants for an instruction: sizeof(long).

// robust_head in struct pthread, which has not moved since glibc 2.4.
#define ARCH_PTHREAD_ROBUST_HEAD 736
