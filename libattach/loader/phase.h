// How far a process has come, between exec and exit.
#pragma once

#include "libattach/loader/loader.h"

// The layout must have been calibrated for threads.
enum latt_phase phase_read(const struct loader *loader);

// Whether the loader has finished with the libraries that the program starts with.
bool phase_is_past_loading(const struct loader *loader);
