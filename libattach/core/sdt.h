// SDT probe points, as <sys/sdt.h> makes them. Their notes are not loaded, so they come from the
// object's file.
#pragma once

#include "libattach/core/reader.h"

struct sdt_section {
	uint64_t offset, size; // Of the notes, in the file. The size is 0 if there are none.
	uint64_t base;	       // The address of .stapsdt.base as linked, or 0.
};

// Here the reader's addresses are offsets in the file. False if its section table is damaged.
bool sdt_section_find(const struct reader *file, struct sdt_section *ret);

struct sdt_probe {
	const char *provider, *name, *arguments; // They point into the notes.
	uint64_t address;
	uint64_t semaphore; // The address of a 16-bit count of listeners, or 0.
};

// Returns false to stop the walk.
typedef bool sdt_visitor(void *context, const struct sdt_probe *probe);

// `notes` is a copy of the section, and `bias` the loaded object's. The addresses are the file's
// word: check them against the segments before writing there.
enum walk_result sdt_walk(const struct sdt_section *section, const void *notes, uint64_t bias,
			  sdt_visitor *visit, void *context);
