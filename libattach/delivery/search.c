#include "libattach/delivery/search.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "cpu.h"
#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/core/bridge.h"
#include "libattach/process/files.h"
#include "proto/macros.h"
#include "proto/strings.h"

#define DEFAULT_DIRECTORIES \
	"/lib/" CPU_MULTIARCH ":/usr/lib/" CPU_MULTIARCH ":/lib64:/usr/lib64:/lib:/usr/lib"
#define MAX_TEXT_SIZE (16 << 20)

struct search {
	const struct loader *loader;
	struct parcel *parcel;
	enum parcel_origin origin; // Of the places being tried.
};

static int open_path(const struct search *search, const char *path)
{
	return search->origin >= ORIGIN_THEIRS ? files_open(search->loader->process, path)
					       : files_open_own(path);
}

// As the loader does, it passes over what is no library for this CPU.
static struct library_file *open_library(const struct search *search, const char *path)
{
	struct library_file *file = NULL;
	int fd = open_path(search, path);
	if (fd >= 0)
		latt_error_destroy(library_file_create(fd, path, &file));
	return file;
}

static int directory_length(const char *path)
{
	return (int)(path_base_name(path) - path);
}

static const struct library *their_libc(const struct loader *loader)
{
	return loader_library_named(loader, "libc.so.6");
}

static bool is_beside_their_libc(const struct search *search, const char *path)
{
	const struct reader *reader = &search->loader->process->reader;
	const struct library *theirs = their_libc(search->loader);
	struct elf_segments segments;
	char build_id[BUILD_ID_TEXT_SIZE], neighbour[PATH_MAX];
	if (!theirs || !link_entry_segments(reader, &theirs->entry, &segments))
		return false;
	elf_build_id(reader, &segments, build_id);
	snprintf(neighbour, sizeof(neighbour), "%.*slibc.so.6", directory_length(path), path);
	struct library_file *libc = open_library(search, neighbour);
	bool same = libc && strcmp(libc->build_id, build_id) == 0;
	library_file_destroy(libc);
	return same;
}

static bool try_path(const struct search *search, const char *path)
{
	struct parcel *parcel = search->parcel;
	if (is_part_of_glibc(parcel->needed_as) && !is_beside_their_libc(search, path))
		return false;
	parcel->file = open_library(search, path);
	parcel->origin = search->origin;
	return parcel->file;
}

// `owner` is the library that $ORIGIN stands for, or NULL.
static bool try_directory(const struct search *search, const char *directory, int length,
			  const struct library_file *owner)
{
	int skipped = has_prefix(directory, "$ORIGIN")	   ? (int)strlen("$ORIGIN")
		      : has_prefix(directory, "${ORIGIN}") ? (int)strlen("${ORIGIN}")
							   : 0;
	if (!length || (skipped && !owner))
		return false;
	const char *origin = skipped ? owner->path : "";
	char path[PATH_MAX];
	return snprintf(path, sizeof(path), "%.*s%.*s/%s", GREATER(directory_length(origin) - 1, 0),
			origin, length - skipped, directory + skipped,
			search->parcel->needed_as) < (int)sizeof(path) &&
	       try_path(search, path);
}

static bool try_directories(const struct search *search, const char *list,
			    const struct library_file *owner)
{
	while (list && *list) {
		int length = (int)strcspn(list, ":");
		if (try_directory(search, list, length, owner))
			return true;
		list += length + (list[length] != '\0');
	}
	return false;
}

static bool try_run_path(const struct search *search, const struct library_file *owner, int64_t tag)
{
	char list[PATH_MAX];
	uint64_t offset = library_file_entry(owner, tag);
	return offset && library_file_string(owner, offset, list) &&
	       try_directories(search, list, owner);
}

// Calls `try` for each of the strings that the file is made of. It takes `fd`.
static bool try_strings(const struct search *search, int fd,
			bool (*try)(const struct search *search, const char *string))
{
	AUTO_CLOSE int owned = fd;
	size_t size = 0;
	AUTO_FREE char *text = owned < 0 ? NULL : file_read_all(owned, MAX_TEXT_SIZE, &size);
	for (const char *at = text; text && at < text + size; at += strlen(at) + 1)
		if (try(search, at))
			return true;
	return false;
}

// Each version of the cache's format ends in a table of whole paths.
static bool try_cache_string(const struct search *search, const char *string)
{
	return *string == '/' && strcmp(path_base_name(string), search->parcel->needed_as) == 0 &&
	       try_path(search, string);
}

static bool try_variable(const struct search *search, const char *string)
{
	return has_prefix(string, "LD_LIBRARY_PATH=") &&
	       try_directories(search, strchr(string, '=') + 1, NULL);
}

static bool try_system(const struct search *search)
{
	return try_strings(search, open_path(search, "/etc/ld.so.cache"), try_cache_string) ||
	       try_directories(search, DEFAULT_DIRECTORIES, NULL);
}

static bool try_beside_their_libc(const struct search *search)
{
	const struct library *libc = their_libc(search->loader);
	return libc && libc->path && is_part_of_glibc(search->parcel->needed_as) &&
	       try_directory(search, libc->path, directory_length(libc->path) - 1, NULL);
}

// In the loader's order, as if the caller's program had loaded it; but a system library of the
// target's goes before ours, since it suits the rest of what the target has.
void search_dependency(const struct loader *loader, struct parcel *parcel)
{
	const struct search run_path = { loader, parcel, ORIGIN_RUN_PATH };
	const struct search ours = { loader, parcel, ORIGIN_OURS };
	const struct search theirs = { loader, parcel, ORIGIN_THEIRS };
	const struct library_file *user = parcel->needed_by->file;
	if (strchr(parcel->needed_as, '/')) {
		try_path(&run_path, parcel->needed_as);
		return;
	}
	if (try_beside_their_libc(&(struct search){ loader, parcel, ORIGIN_THEIR_LIBC }))
		return;
	if (!library_file_entry(user, DT_RUNPATH))
		for (const struct parcel *above = parcel->needed_by; above;
		     above = above->needed_by)
			if (try_run_path(&run_path, above->file, DT_RPATH))
				return;
	if (try_directories(&ours, secure_getenv("LD_LIBRARY_PATH"), NULL) ||
	    try_run_path(&run_path, user, DT_RUNPATH))
		return;
	int environment = openat(loader->process->live_directory, "environ", O_RDONLY | O_CLOEXEC);
	if (!try_strings(&theirs, environment, try_variable) && !try_system(&theirs))
		try_system(&ours);
}
