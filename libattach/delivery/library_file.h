// A shared library as a file, read the way that the loader would: through its segments.
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "libattach/base/error.h"
#include "libattach/core/elf_image.h"

struct library_file {
	struct reader reader; // First, so that the callback can find the rest. The bias is 0.
	char *path;
	int fd;
	struct stat status;
	struct elf_segments segments;
	struct elf_dynamic dynamic;
	size_t entry_count;
	Elf64_Dyn *entries;
	char build_id[BUILD_ID_TEXT_SIZE]; // "" if it has none.
};

// Takes `fd`, also if it fails. It fails for all that the loader would refuse or crash on for its
// shape. `path` is only a name.
struct latt_error *library_file_create(int fd, const char *path, struct library_file **ret);
void library_file_destroy(struct library_file *file);

// A file of the caller's. The result has its real path.
struct latt_error *library_file_open(const char *path, struct library_file **ret);

// The value of the first dynamic entry with this tag, or 0.
uint64_t library_file_entry(const struct library_file *file, int64_t tag);

// From its dynamic strings. Returns false if that is unreadable or too long.
bool library_file_string(const struct library_file *file, uint64_t offset, char ret[PATH_MAX]);

// Calls `check` for each symbol version that it cannot do without, until one gives an error.
typedef struct latt_error *version_check(void *context, const char *library, const char *version);
struct latt_error *library_file_check_versions(const struct library_file *file,
					       version_check *check, void *context);
