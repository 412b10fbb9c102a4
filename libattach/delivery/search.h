// Finding the file for a dependency that a target has not loaded.
#pragma once

#include "libattach/delivery/library_file.h"
#include "libattach/loader/loader.h"

enum parcel_origin {
	ORIGIN_RUN_PATH,   // Ours, where the library that needs it says to look.
	ORIGIN_OURS,	   // Ours, where the target's loader would not look.
	ORIGIN_THEIRS,	   // The target's, where its loader looks.
	ORIGIN_THEIR_LIBC, // The target's, beside its libc and of the same build.
};

// A library, and what it is to be loaded for.
struct parcel {
	struct library_file *file;
	enum parcel_origin origin;
	const struct parcel *needed_by; // NULL for the one that was asked for.
	char *needed_as;		// Likewise.
};

// Fills in `file` and `origin`, from the other two. `file` stays NULL if there is none.
void search_dependency(const struct loader *loader, struct parcel *parcel);
