// uprobe_multi links, which came with Linux 6.6. Our libbpf and kernel headers may predate them.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define ATTACH_UPROBE_MULTI 48

// Whether the kernel has them, and runs their program for every thread of the process.
bool multi_link_is_usable(void);

// Returns a descriptor, or -1 with errno set.
int multi_link_create(int program, pid_t pid, int file, size_t count, const uint64_t *offsets,
		      const uint64_t *cookies);
