// How far a process has come, between exec and exit.
#pragma once

#include "libattach/loader/loader.h"

enum phase {
	PHASE_UNKNOWN,
	PHASE_LOADING,
	PHASE_CONSTRUCTORS,
	PHASE_MAIN,
	PHASE_EXITING,
};

// The layout must have been calibrated for threads.
enum phase phase_read(const struct loader *loader);
const char *phase_name(enum phase phase);

// Whether the loader has finished with the libraries that the program starts with.
bool phase_is_past_loading(const struct loader *loader);
