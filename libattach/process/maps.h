// A process's mappings.
#pragma once

#include "libattach/process/process.h"

struct mapping {
	uint64_t start, end;
	uint64_t inode;
	bool writable, executable;
	const char *name; // "" if it has none.
};

struct maps {
	size_t count;
	struct mapping *mappings; // By address.
	char *text;
};

// Reads them on first use, and keeps them until maps_forget(). Returns NULL if they are unreadable.
const struct maps *maps_get(struct latt_process *process);
void maps_forget(struct latt_process *process);

// The mapping that holds `address`, or NULL.
const struct mapping *maps_find(struct latt_process *process, uint64_t address);

// The same, with no name. Where the kernel allows, this does not read all the others.
bool maps_query(struct latt_process *process, uint64_t address, struct mapping *ret);
