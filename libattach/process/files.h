// Opening a target's files. Its paths are its own to choose, so they are resolved inside its root
// and only regular files are opened. Each call returns a descriptor, or -1.
#pragma once

#include "libattach/process/process.h"

int files_open(const struct latt_process *process, const char *path);
// Likewise, by a descriptor of its root, which outlasts it; and only if the file has that inode.
int files_open_under(int root, const char *path, uint64_t inode);

// An O_PATH descriptor for a file of any kind, where `path` may be relative to the process's
// working directory. Sets errno.
int files_find(const struct latt_process *process, const char *path);

// The very file that is mapped at `address`, even if it has been deleted or replaced since, as far
// as our rights reach.
int files_open_mapped(struct latt_process *process, uint64_t address);

// Reopens a memfd that the thread holds, if that is still the one with this inode.
int files_open_memfd(const struct latt_process *process, pid_t tid, int fd, uint64_t inode);

// For a path of the caller's: opens it for reading, unless it is a device, FIFO or directory.
// Sets errno, to EINVAL for those.
int files_open_own(const char *path);
