// What the engine needs from a CPU. A port supplies these in arch/CPU/engine/, with "registers.h",
// stub_entry.S and gate_entry.S.
#pragma once

#include <sys/types.h>

#include "libattach/core/layout.h"
#include "libattach/core/reader.h"
#include "registers.h"

// Registers of a stopped tracee. What returns bool sets errno on failure.

bool arch_registers_get(pid_t tid, struct registers *ret);
bool arch_registers_set(pid_t tid, const struct registers *registers);
uint64_t arch_pc(const struct registers *registers);
uint64_t arch_sp(const struct registers *registers);
uint64_t arch_thread_pointer(const struct registers *registers);
void arch_set_pc(struct registers *registers, uint64_t pc);
// False while a 64-bit process runs 32-bit code.
bool arch_in_native_mode(const struct registers *registers);
// In DWARF's order, the first ARCH_DWARF_REGISTERS.
void arch_dwarf_registers(const struct registers *registers, uint64_t *ret);
// From a perf sample with ARCH_SAMPLE_MASK. Only what DWARF numbers is set.
void arch_registers_from_sample(const uint64_t *values, struct registers *ret);

struct system_call {
	long number;
	uint64_t args[6];
};

// Whether the thread stopped on its way out of a system call.
bool arch_system_call(const struct registers *registers, struct system_call *call_ret,
		      long *result_ret);
void arch_set_result(struct registers *registers, long result);

// The kernel's own results for an interrupted call. They never reach the program.
enum {
	RESTART_IF_ASKED = -512,       // ERESTARTSYS
	RESTART_ALWAYS = -513,	       // ERESTARTNOINTR
	RESTART_UNLESS_HANDLED = -514, // ERESTARTNOHAND
	RESTART_WITH_BLOCK = -516,     // ERESTART_RESTARTBLOCK
};

static inline bool is_restart_result(long result)
{
	return result <= RESTART_IF_ASKED && result >= RESTART_WITH_BLOCK;
}

// Floating-point and vector state, at whatever size the kernel has it.
struct vector_state {
	size_t size;
	void *data; // To be freed.
};

bool arch_vector_state_get(pid_t tid, struct vector_state *ret);
bool arch_vector_state_set(pid_t tid, const struct vector_state *state);

// Borrowing a thread.

// Two pieces of the target's own code, through which a thread returns to its state with no tracer.
struct gadgets {
	uint64_t system_call; // Makes a system call, then returns.
	uint64_t sigreturn;
};

// Sets those that it finds in a local copy of code, and that are still 0.
void arch_find_gadgets(const void *code, size_t size, uint64_t address, struct gadgets *gadgets);

struct signal_frame {
	uint64_t address; // Below the thread's stack pointer, and clear of its red zone.
	size_t size;
	void *data; // To be freed.
};

// A frame from which rt_sigreturn resumes the thread, making an interrupted call again.
bool arch_signal_frame_build(const struct reader *reader, const struct registers *registers,
			     const struct vector_state *vectors, uint64_t signal_mask,
			     const struct gadgets *gadgets, struct signal_frame *ret);

// Each of these sets the thread on a path that makes one last system call at the gadget, with its
// stack pointer at the frame, and then returns through the frame.
void arch_enter_system_call(struct registers *registers, const struct gadgets *gadgets,
			    uint64_t frame, const struct system_call *call);
void arch_enter_stub(struct registers *registers, const struct gadgets *gadgets, uint64_t frame,
		     uint64_t entry);
// For a thread that is stopped at the entry of some other call, which is then not made.
void arch_divert_system_call(struct registers *registers, const struct gadgets *gadgets,
			     uint64_t frame);

// A program that has just been executed. glibc's loader begins by calling a function that loads and
// relocates, and runs constructors when that has returned.
struct loader_call {
	uint64_t function, returns_to;
};

bool arch_find_loader_call(const struct reader *reader, uint64_t entry, struct loader_call *ret);
// Makes that call, which returns to the address in the word below the stack pointer.
void arch_enter_loader(struct registers *registers, const struct loader_call *call);

// Whether /proc/PID/status shows a shadow stack, which our frame would violate.
bool arch_has_shadow_stack(const char *status);

// Reading code. This scans bytes and does not disassemble, so the caller must check what it finds.

enum reference_kind {
	REFERENCE_DATA,	     // Loads a word, or its address.
	REFERENCE_LOCK,	     // Compares and swaps an int.
	REFERENCE_INT,	     // Loads an int.
	REFERENCE_STORE,     // Stores a word.
	REFERENCE_PUSH,	     // Compares and swaps a word, as to push onto a lock-free list.
	REFERENCE_INCREMENT, // Of an int, atomically.
	REFERENCE_DECREMENT,
	REFERENCE_JUMP,
	REFERENCE_CALL,
	REFERENCE_CALL_AFTER_PUSH, // Straight after the loop of such a push.
};

// Stores the addresses that `size` bytes of code at `address` refer to; returns how many.
size_t arch_find_references(const struct reader *reader, uint64_t address, size_t size,
			    enum reference_kind kind, uint64_t *ret, size_t capacity);

// Whether that code reaches, through some pointer, a member at `offset`, which is 128 or more.
bool arch_code_uses_member(const struct reader *reader, uint64_t address, size_t size,
			   uint64_t offset);

// In a local copy of code: stores the offsets of the calls and tail calls of the offset `target`.
// Returns how many, or 0 if there may be others that it cannot be sure of.
size_t arch_find_calls(const void *code, size_t size, uint64_t target, uint64_t *ret,
		       size_t capacity);

// For the function at `start`, which keeps a frame pointer and has got to `pc` with that `sp`: the
// values that its prologue allows the frame pointer, lowest first. Returns how many.
#define MAX_FRAME_POINTERS 4
size_t arch_find_frame_pointers(const struct reader *reader, uint64_t start, uint64_t pc,
				uint64_t sp, uint64_t ret[MAX_FRAME_POINTERS]);

bool arch_follows_call(const struct reader *reader, uint64_t address);

// Makes the registers, in DWARF's order, those after the return of a function that has left the
// stack alone. `top` is the word at the stack pointer. Returns the pc.
uint64_t arch_return_from_leaf(uint64_t values[ARCH_DWARF_REGISTERS], uint64_t top);

// Whether the instruction at `address` is the trap of a breakpoint or uprobe.
bool arch_is_trap(const struct reader *reader, uint64_t address);

// glibc.

// Fills in struct pthread as it is in every glibc from 2.17 to 2.33.
void arch_old_pthread_layout(struct glibc_layout *layout);

// What the loader puts in a relocation's slot.
enum slot_use {
	SLOT_ADDRESS,
	SLOT_CALL,
	SLOT_COPY, // The variable itself.
	SLOT_TLS_MODULE,
	SLOT_TLS_OFFSET,
	SLOT_TLS_DESCRIPTOR,
};

// NULL for a type that binds no symbol, or only goes with another that does.
const char *arch_relocation_name(uint32_t type, enum slot_use *ret);
// Whether the code there asks the loader to bind a slot, as a slot's first value does.
bool arch_is_lazy_stub(const struct reader *reader, uint64_t address);
