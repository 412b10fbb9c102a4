// Telling whether two targets have found the same bytes.
#pragma once

#include <libelf.h>
#include <stdbool.h>
#include <sys/stat.h>

#define FILE_IDENTITY_ID_SIZE 32

struct file_identity {
	unsigned char build_id[FILE_IDENTITY_ID_SIZE]; // Cut, or filled with zeros.
	struct stat status;
	const char *bytes;
	bool is_snapshot; // The bytes are a copy of our own, which no target can change.
};

// Whether they are of one file, which was not changed in between.
bool file_is_unchanged(const struct stat *a, const struct stat *b);

// `elf` is mapped from `fd`.
bool file_identity_read(Elf *elf, int fd, struct file_identity *ret);

enum file_likeness {
	FILE_UNLIKE,
	FILE_ALIKE, // It may well be a copy, but only a snapshot can safely be compared.
	FILE_SAME,
};
enum file_likeness file_identity_compare(const struct file_identity *known,
					 const struct file_identity *found);
