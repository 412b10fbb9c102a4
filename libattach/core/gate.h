// The gate: two pages that the engine maps into a program at its exec, one of code and one for this
// state. The loader returns to that code when it has mapped and relocated everything, and so the
// main thread can be held before the first constructor with no tracer, trap or changed variable.
//
// Until the gate opens, the word below the program's first stack pointer holds its address.
#pragma once

#define GATE_STATE 0x1000
#define GATE_SIZE 0x2000

#ifndef __ASSEMBLER__

#include <stdatomic.h>
#include <stdint.h>

#define GATE_MAGIC 0x316574616774616cULL // "latgate1"

enum gate_stage {
	GATE_LOADING,
	GATE_ARRIVED, // The loader is done.
	GATE_HELD,    // glibc has been initialised, so a thread can be started.
	GATE_OPEN,
};

// What the gate needs to initialise glibc alone. The first three are link maps.
struct gate_plan {
	uint64_t libpthread; // 0 if there is none.
	uint64_t program;
	uint64_t libc;
	uint64_t arguments;    // The loader's _dl_argv.
	uint64_t init_first;   // Where the loader notes a library that asks to be first, or 0.
	uint64_t global_scope; // The default namespace's struct glibc_scope.
	uint64_t init_called_offset, init_called_mask;
};

struct gate {
	uint64_t resume; // First, for gate_entry: where the loader would have returned to.
	uint64_t magic;
	_Atomic uint32_t stage;	 // The gate's own: where it is.
	_Atomic uint32_t wanted; // The engine's: where it may go.

	// A command that we started ends with its parent, and waits for as long as that lives.
	int64_t parent;
	// Any other goes on after this long, or once that thread has gone. Its id is 0 if unseen.
	int64_t patience_ns, holder_pid, holder_tid;

	struct gate_plan plan;
	void (*_Atomic on_open)(void); // The agent's, or NULL.
};

#endif
