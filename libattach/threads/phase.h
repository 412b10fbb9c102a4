// How far a process has come, between exec and exit.
#pragma once

#include "libattach/loader/loader.h"

// The layout must have been calibrated for threads.
enum latt_phase phase_read(const struct loader *loader);

// Whether the loader has finished with the libraries that the program starts with.
bool phase_is_past_loading(const struct loader *loader);

// The address of the struct gate at which a new program is held; 0 if there is none, or it is open.
uint64_t phase_find_gate(const struct latt_process *process);
