// dwz moves the DWARF that several files have in common to one more, and names that in a section:
// .gnu_debugaltlink, or DWARF 5's .debug_sup. Unless we supply the file, libdw opens whatever path
// it finds there; the second kind from elfutils 0.196.
#pragma once

#include "libattach/symbols/module_elf.h"

struct dwz_link {
	bool leads_on;	  // libdw could take the file to refer to another.
	const char *path; // Of that one; NULL if we cannot tell.
	// Of that one. If it leads nowhere, the id that others know this one by, where that is not
	// its build id; or none.
	struct build_id id;
};

// The result lasts as long as `elf`, which may be NULL.
struct dwz_link dwz_link_read(Elf *elf);
