// The code patcher: it turns one of glibc's empty functions, which exist for debuggers to break
// on, into a jump to ours, while any number of threads run through it.
#pragma once

#include "arch/agent.h"

// All zeros at first. It describes the process's code, so it must be kept for good, and by a child.
struct code_patch {
	unsigned char *site;
	unsigned char original[ARCH_JUMP_SIZE];
	unsigned char jump[ARCH_JUMP_SIZE];
};

// Returns 0 or an errno value: EBUSY if the function is not empty, as under a breakpoint.
int code_patch_apply(struct code_patch *patch, void *function, void (*hook)(void));

// The hook may still be entered afterwards, so it must stay callable.
void code_patch_revert(struct code_patch *patch);

// As those two, for one live instruction that arch_find_call_number() has found.
int code_patch_replace(struct code_patch *patch, unsigned char *site, void (*hook)(void));
void code_patch_put_back(const struct code_patch *patch);

// Writes to pages that are readable and executable. Returns 0 or an errno value.
int code_write(unsigned char *code, const void *bytes, size_t size);
// Whether a debugger may be attached, and so have saved a byte of code to write it back later.
bool code_may_be_traced(void);
