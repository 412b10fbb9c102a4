// Before glibc 2.34, the places where libpthread keeps its threads are named only in its full
// symbol table. That may be stripped, or in a file that is out of reach. Its code still leads to
// them.
#pragma once

#include "libattach/core/link_map.h"

// Fills in those of the threads' addresses that are still 0. What is in any doubt stays 0. The
// hooks become 0 unless the code bears out the offsets that the layout has for a descriptor.
void stripped_complete_layout(const struct reader *reader, const struct link_entry *libpthread,
			      const struct elf_dynamic *dynamic, struct glibc_layout *layout);
