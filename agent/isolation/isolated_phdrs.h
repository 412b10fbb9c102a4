// dl_iterate_phdr() for isolated tools. glibc's lists only the caller's namespace, so a tool would
// not find the program, and before glibc 2.35 its unwinder could not pass a frame of libc.
#pragma once

#include <link.h>

// Both need the loader's lock.

// Takes glibc's function. The result lists the default namespace, and then ours.
void *isolated_phdrs_stand_in(void *original);
// Takes the first library of a namespace of ours, new or not.
void isolated_phdrs_add(const struct link_map *first);
