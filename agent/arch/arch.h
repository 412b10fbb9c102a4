// What the agent needs from a CPU. A port supplies these in agent/arch/<cpu>/.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A jump that replaces the return of an empty function. Its first unit is the switch: the rest
// lies in the padding behind the return, where it is dead until that one unit is written.
#define ARCH_JUMP_SIZE 5
#define ARCH_SWITCH_SIZE 1
#define ARCH_FAR_JUMP_SIZE 14

// The return instruction of an empty function, or NULL if there is no room for a jump there or
// someone else, such as a debugger, has changed it.
unsigned char *arch_find_return(unsigned char *function);
// Returns false if `to` is out of reach.
bool arch_encode_jump(const void *from, const void *to, unsigned char ret[ARCH_JUMP_SIZE]);
void arch_encode_far_jump(const void *to, unsigned char ret[ARCH_FAR_JUMP_SIZE]);

// Thunk n is ARCH_THUNK_SIZE * n bytes in, and jumps to thunk_targets[n].
#define ARCH_THUNK_SIZE 16
#define ARCH_THUNK_COUNT 256
extern char arch_thunks[];
extern void *_Atomic thunk_targets[ARCH_THUNK_COUNT];

// These call on_loader_event(), on_thread_create() and on_thread_death(), and keep the registers:
// the compiler may have known that the function they stand in for is empty.
void arch_loader_event_entry(void);
void arch_thread_create_entry(void);
void arch_thread_death_entry(void);

// A start routine that calls on_thread_start(), then jumps to the routine which that returns, and
// so leaves no frame of ours on the thread's stack.
void *arch_thread_start_entry(void *argument);

// Where the engine sends a thread that it has borrowed: it calls on_borrowed_thread(), and ends as
// the landing's entry does. To an unwinder it is a signal handler.
void arch_borrowed_thread_entry(void);
void arch_call_on_stack(void *argument, void (*function)(void *), void *top);

// Likewise: these call on_start_main() and on_main(), and jump to what those return.
void arch_start_main_entry(void);
void arch_main_entry(void);

// In a plain system call's wrapper: the instruction that loads `number`, which is the size of a
// jump and comes straight before the call; or NULL. The word that begins there lies in one block
// that a CPU fetches as a whole.
#define ARCH_SYSTEM_CALL_SIZE 2
unsigned char *arch_find_call_number(unsigned char *function, uint32_t number);
// Stands in for those two in execve: it calls on_execve(), and goes on at exec_resume.
void arch_execve_entry(void);
extern void *exec_resume;
