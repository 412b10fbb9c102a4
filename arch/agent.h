// What the agent needs from a CPU. A port supplies these in arch/CPU/agent/, with "frame.h"
// and "unwinding.h".
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "arch/thunks.h"
#include "frame.h"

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

// Head n jumps to head_detours[n], or if that is NULL to head_originals[n].
extern char arch_heads[];
extern void *_Atomic head_detours[ARCH_HEAD_COUNT], *_Atomic head_originals[ARCH_HEAD_COUNT];

// Closure n calls on_closure() with the call's frame and n, and jumps to what that returns.
// arch_calls_init() comes before the first.
extern char arch_closures[];
void arch_calls_init(void);
extern char arch_return[]; // A function that does nothing.

// Tracer n calls on_traced_call() with the call's frame, whose index is n, and its first
// floating-point arguments; and returns what that does. Unlike a closure it keeps no vectors, and
// so costs less.
extern char arch_tracers[];
traced_result on_traced_call(const struct traced_frame *frame, double a, double b, double c,
			     double d);

// Return stub n calls on_call_return() and goes on at return_addresses[n]. So does an unwinder.
extern char arch_returns[];
extern void *_Atomic return_addresses[ARCH_RETURN_COUNT];

// A return instruction in the library whose DT_FINI this is, which no unwinder goes past; or NULL.
void *arch_find_landing(const void *fini);
// Calls a function with three arguments, so that its return address is that landing.
void *arch_call_from(void *landing, void *function, const uint64_t arguments[3]);

// Whether this is where a PLT's slot points until the loader binds it.
bool arch_is_lazy_stub(const void *address);
// The loader's function that binds one such slot, found through the resolver that calls it; or
// NULL.
typedef void *arch_fixup(void *link_map, uint32_t index);
arch_fixup *arch_find_fixup(const void *resolver);

// Reports each slot in [low, high) that the code seems to read other than to call through it.
void arch_find_address_uses(const unsigned char *code, size_t size, uintptr_t low, uintptr_t high,
			    void (*found)(void *context, uintptr_t slot), void *context);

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

// It calls on_main(), and jumps to what that returns.
void arch_main_entry(void);

// In a plain system call's wrapper: the instruction that loads `number`, which is the size of a
// jump and comes straight before the call; or NULL. The word that begins there lies in one block
// that a CPU fetches as a whole.
#define ARCH_SYSTEM_CALL_SIZE 2
unsigned char *arch_find_call_number(unsigned char *function, uint32_t number);
// Stands in for those two in execve: it calls on_execve(), and goes on at exec_resume.
void arch_execve_entry(void);
extern void *exec_resume;
