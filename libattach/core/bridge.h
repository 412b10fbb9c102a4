// Bridges: how a tool in a loader namespace of its own uses the program's glibc.
//
// A second glibc would share each thread with the first and not know it. It would hand out the same
// keys, have its own errno, find no locale on old threads, believe itself single-threaded, and miss
// fork, exit and each thread's end. Before 2.34 a second libpthread also takes over the loader's
// hooks and setuid's signal. So our namespaces have none. In its place is a bridge for each part of
// glibc: a library with no code, whose symbols lead to the program's copy.
#pragma once

#include "libattach/core/link_map.h"
#include "proto/mailbox.h"

// A bridge's first dynamic entry. The loader ignores it.
#define BRIDGE_TAG 0x6c617474
// What the loader's list calls a bridge, up to the soname that it stands for.
#define BRIDGE_NAME_PREFIX MEMFD_NAME_PREFIX "lateattach-bridge:"

// These have a bridge in each of our namespaces, and make up its global scope. So has every other
// part of glibc that the program has loaded, but only for those that need it.
#define BRIDGE_BASIC_COUNT 4
extern const char *const bridge_basics[BRIDGE_BASIC_COUNT];
bool bridge_is_basic(const char *soname);

// Whether the library works only with the libc that it was built with.
bool is_part_of_glibc(const char *soname);

// Takes a link map.
bool is_bridge(const struct reader *reader, uint64_t library);
// Whether the library is in a namespace that we made, which is one that begins with a bridge.
bool is_isolated(const struct reader *reader, const struct link_entry *entry);
