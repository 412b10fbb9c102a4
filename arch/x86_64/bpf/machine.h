// What the kernel programs need to know about x86-64.
#pragma once

struct thread_struct {
	unsigned long fsbase;
} __attribute__((preserve_access_index));

#define THREAD_POINTER_FIELD thread.fsbase
#define PTHREAD_SELF_OFFSET 16
#define PAGE_SIZE 4096
#define SAVED_WORDS 21 // Those of struct pt_regs that belong to the thread's own code.

// The context of a uprobe or a perf event begins with struct pt_regs, where rip is word 16.
#define CONTEXT_PC(context) (((const unsigned long *)(context))[16])
#define CONTEXT_SP(context) (((const unsigned long *)(context))[19])

// At a function's first instruction. The first gives 0 if the stack is unreadable.
#define CONTEXT_RETURN_ADDRESS(context) user_word(CONTEXT_SP(context))
#define CONTEXT_SP_AFTER_RETURN(context) (CONTEXT_SP(context) + 8)
