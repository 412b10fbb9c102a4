// What the unwinder needs to know about x86-64.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

#define DWARF_FP 6
#define DWARF_SP 7
#define DWARF_PC 16

#define RETURN_ADDRESS_BELOW_TOP 8
#define RED_ZONE_SIZE 128
#define ADDRESS_BITS 47
#define RETURN_STUB_PUSHED 7 // How far into a stub its `push` ends.

#define CONTEXT_OFFSET(name) ((int64_t)offsetof(ucontext_t, uc_mcontext.gregs[name]))
#define CONTEXT_PC CONTEXT_OFFSET(REG_RIP)
#define CONTEXT_SP CONTEXT_OFFSET(REG_RSP)
#define CONTEXT_FP CONTEXT_OFFSET(REG_RBP)

struct registers {
	uint64_t pc, sp, fp;
};

// From __builtin_frame_address(0).
static inline struct registers registers_of_caller(const uint64_t *frame)
{
	return (struct registers){ frame[1], (uint64_t)(frame + 2), frame[0] };
}
