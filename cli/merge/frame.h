// A frame as merged stacks know it: by its names, and not by its address, which differs.
#pragma once

#include "cli/merge/parts.h"

// Whose code it is.
enum frame_owner {
	OWNER_APPLICATION,
	OWNER_SYSTEM,  // The C library and the like, which may call back into the application.
	OWNER_RUNTIME, // MPI or a GPU's. Where a rank spins within that says nothing of the rank.
};

// What is unknown is NULL or 0.
struct merged_frame {
	const char *function, *library, *file, *offset;
	int32_t line;
};

// The texts stay the object's.
struct merged_frame frame_read(struct json_object *object);
// It leaves out what is unknown.
struct json_object *frame_write(const struct merged_frame *frame);
int frame_compare(const struct merged_frame *a, const struct merged_frame *b);

enum frame_owner frame_owner(const struct merged_frame *frame);

// "solve at ring.c:31", or "solve (ring+0x11c4)". To be freed.
char *frame_describe(const struct merged_frame *frame);
