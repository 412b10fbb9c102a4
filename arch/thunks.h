// How many of each kind of thunk a port assembles ahead, so that wrapping needs no writable code.
// Assembly includes this too.
#pragma once

#define ARCH_HEAD_COUNT 8192
#define ARCH_HEAD_SIZE 32
#define ARCH_CLOSURE_COUNT 16384
#define ARCH_CLOSURE_SIZE 16
#define ARCH_RETURN_COUNT 16384
#define ARCH_RETURN_SIZE 16
#define ARCH_RETURN_ENTRY 1 // Unwinders look up the byte before a return address.
#define ARCH_TRACER_COUNT 4096
#define ARCH_TRACER_SIZE 16
