// Reading small files, as in /proc.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

// Reads once, and adds a NUL. Returns the length, or -1 with errno set.
__attribute__((format(printf, 4, 5))) ssize_t file_read_at(int directory, char *buffer, size_t size,
							   const char *path_format, ...);

// Reads to the end, and adds a NUL. Returns memory to be freed, or NULL with errno set.
char *file_read_all(int fd, size_t limit, size_t *size_ret);
char *file_read_all_at(int directory, const char *path, size_t limit);

// Returns memory to be freed, or NULL with errno set.
char *file_read_link(int directory, const char *path);

// Of a path from /proc, without the " (deleted)" that the kernel may have put after it.
size_t file_path_length(const char *path);

// In text of "Name:\tvalue" lines: the start of the value, or NULL.
const char *file_field(const char *text, const char *name);
int64_t file_field_number(const char *text, const char *name, int base, int64_t otherwise);

// Whether two paths lead to one file.
bool file_is_same(int directory_a, const char *path_a, int directory_b, const char *path_b);

// A path that leads to the very file of one of our descriptors.
struct fd_path {
	char text[sizeof("/proc/thread-self/fd/-2147483648")];
};

struct fd_path file_path_of(int fd);
