// Following a path as a process would that has another root. Neither ".." nor a link leads out.
#pragma once

// These return an O_PATH descriptor, or -1 with errno set. `path` must be absolute.
int path_resolve_under(int root, const char *path);
// What that falls back on, with no help from the kernel.
int path_walk_under(int root, const char *path);
