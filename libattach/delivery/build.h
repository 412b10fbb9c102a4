// Telling one build of a library from another.
#pragma once

#include "libattach/delivery/library_file.h"
#include "libattach/loader/loader.h"

#define COPY_NAME_SIZE 240

// What a copy is called in the target. The name tells builds apart, also those that have no id.
void build_name_copy(const struct library_file *file, char ret[COPY_NAME_SIZE]);

// The library in that namespace which is of the file's build, or NULL.
const struct library *build_find_loaded(const struct loader *loader, int64_t namespace_id,
					const struct library_file *file);
