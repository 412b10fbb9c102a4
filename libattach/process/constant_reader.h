// A reader for memory that never changes, such as libc's symbol tables. A look-up there takes seven
// small reads, and a load makes some eighty look-ups in about thirty pages.
#pragma once

#include "libattach/core/reader.h"

// Returns NULL if out of memory. Free it with free(). It is for one thread at a time.
struct reader *constant_reader_create(const struct reader *source);
// The same, with room for the tables of whole libraries.
struct reader *constant_reader_create_large(const struct reader *source);
