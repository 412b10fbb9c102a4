// The wrapper that reports a call of any function of a GPU's API, whatever its prototype.
#pragma once

#include "agent/arch/arch.h"

// The handler of a closure whose context is a struct gpu_function.
void *tracer_enter(void *function, struct call_frame *frame);
