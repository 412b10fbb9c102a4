// The wrapper that reports a call of any function of a GPU's API, whatever its prototype.
#pragma once

struct gpu_function;

// Its entry for that function, for good; NULL if all are taken. It needs the loader's lock.
void *tracer_create(struct gpu_function *function);
