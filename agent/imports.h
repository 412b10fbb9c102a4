// Wrapping what the libraries of the default namespace import by name. All of this needs the
// loader's lock.
#pragma once

#include "agent/slot_patch.h"
#include "libattach/core/link_map.h"

struct import {
	const char *name;
	struct slot_link link;
	struct slot_chain *chain; // NULL until it is resolved, or if nothing defines it.
};

// Finds each function and puts its wrapper in the chain. No call comes there yet.
void imports_link(void);
void imports_unlink(void);

// Redirects or restores one library's slots. It must be relocated.
void imports_redirect(const struct link_entry *library);
void imports_restore(const struct link_entry *library);
