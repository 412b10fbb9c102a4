// Sites: nops in the program's code that we can turn into jumps, and back, while threads run
// through them. All of this needs the loader's lock.
#pragma once

#include "arch/probes.h"

enum site_kind {
	SITE_PROBE, // It leads to on_probe(), with the site.
	SITE_ENTRY, // It leads to `target`.
};

// It describes the process's code, and its stub points at it. So it is kept for good, by a child
// too, and serves again whenever the same code is at the same address.
struct site {
	struct site *next_in_bucket;
	enum site_kind kind;
	unsigned char *code;
	unsigned char original[PUN_MAX_SPAN];
	struct pun pun;
	bool has_pads;
	size_t steps_taken; // It counts as open while this is not 0.

	// Its user sets the rest.
	const char *name;

	uint16_t *semaphore; // Counted up while the jump is in; or NULL.
	struct arguments *arguments;
	_Atomic uint64_t listeners;

	const char *path;
	void *_Atomic target;
};

// The record for that code, which must be executable and PUN_MAX_SPAN bytes long. NULL if there is
// no memory.
struct site *site_for(unsigned char *code, enum site_kind kind);

// Makes the jump. Returns why it cannot, or NULL.
const char *site_open(struct site *site);
void site_close(struct site *site);

void sites_visit_open(void (*visit)(struct site *site, void *context), void *context);

// Forgets those that were in a library which is gone.
void sites_drop(uint64_t start, uint64_t end);
// Closes all: at the end, and at the start for those that a child has inherited.
void sites_close_all(void);
