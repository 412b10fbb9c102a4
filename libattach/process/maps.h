// A process's mappings.
#pragma once

#include <limits.h>

#include "libattach/process/process.h"

struct mapping {
	uint64_t start, end;
	uint64_t inode;
	bool writable, executable;
	const char *name; // "" if it has none.
	uint64_t offset;  // In its file.
};

struct maps {
	size_t count;
	struct mapping *mappings; // By address.
	char *text;
};

// How often to turn to another thread when the one that we read through has exited.
#define MAPS_TRIES 100

// From a live thread's directory in /proc. Returns NULL if they are unreadable.
struct maps *maps_read(int directory);
void maps_destroy(struct maps *maps);

// Reads them on first use, and keeps them until maps_forget(). Returns NULL if they are unreadable.
const struct maps *maps_get(struct latt_process *process);
void maps_forget(struct latt_process *process);

// The mapping that holds `address`, or NULL.
const struct mapping *maps_find(struct latt_process *process, uint64_t address);

// The same, with no name. Where the kernel allows, this does not read all the others.
bool maps_query(struct latt_process *process, uint64_t address, struct mapping *ret);

// It never reads them all, and so is false before Linux 6.11.
bool maps_says_writable(const struct latt_process *process, uint64_t address);

// For a look at a few of many mappings. From Linux 6.11 it asks for just those.
struct maps_cursor {
	int fd;
	struct maps *all; // Read once the kernel has refused a question.
	bool failed;
	char name[PATH_MAX];
};

// From a live thread's directory. It must be deinitialised even if it returns false.
bool maps_cursor_init(struct maps_cursor *cursor, int directory);
void maps_cursor_deinit(struct maps_cursor *cursor);
// The first mapping that ends after `address`. Its name lasts until the next call.
bool maps_cursor_seek(struct maps_cursor *cursor, uint64_t address, struct mapping *ret);
