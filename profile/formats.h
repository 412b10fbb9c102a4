// Profiles as files. Between the library, the service and a client they travel as "packed" text,
// which is a pprof file in base64.
#pragma once

#include <stdio.h>

#include "profile/buffer.h"
#include "profile/profile.h"

#define PROFILE_MAX_FILE_SIZE ((size_t)1 << 30) // Also once it is unpacked.

struct profile_format {
	const char *name;
	const char *extensions[3];
	bool holds_differences;
	// Returns false if out of memory. A failed write shows on the stream.
	bool (*write)(const struct profile *profile, FILE *stream);
};

// Both return NULL if there is none.
const struct profile_format *profile_format_named(const char *name);
const struct profile_format *profile_format_of_path(const char *path);

bool profile_write_pprof(const struct profile *profile, FILE *stream);
bool profile_write_folded(const struct profile *profile, FILE *stream);
bool profile_write_speedscope(const struct profile *profile, FILE *stream);
bool profile_write_page(const struct profile *profile, FILE *stream);

// To be freed; NULL if out of memory.
char *profile_pack(const struct profile *profile);

// What is wrong with a file and where, to follow its name and a colon.
struct profile_complaint {
	char text[256];
};
// Returns false.
__attribute__((format(printf, 2, 3))) bool profile_complain(struct profile_complaint *complaint,
							    const char *format, ...);

// pprof or folded stacks, with or without gzip, going by the content. These return NULL on failure.
struct profile *profile_read(const char *data, size_t size, struct profile_complaint *complaint);
struct profile *profile_unpack(const char *packed, struct profile_complaint *complaint);

// For the first of those. Each fills a new profile.
bool profile_read_pprof(struct profile *profile, const char *data, size_t size,
			struct profile_complaint *complaint);
bool profile_read_folded(struct profile *profile, const char *data, size_t size,
			 struct profile_complaint *complaint);
