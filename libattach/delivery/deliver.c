#include "libattach/delivery/deliver.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>

#include "libattach/base/scope.h"
#include "libattach/core/role.h"
#include "libattach/process/maps.h"
#include "proto/macros.h"

// The visit's lease is renewed after each piece.
#define COPY_PIECE_SIZE (4 << 20)
#define COPY_NAME_SIZE 240

// What a copy is called in the target. The name tells builds apart, also those that have no id.
static void name_copy(const struct library_file *file, char ret[COPY_NAME_SIZE])
{
	const struct stat *status = &file->status;
	uint64_t identity[] = { status->st_dev, status->st_ino, (uint64_t)status->st_size,
				(uint64_t)status->st_mtim.tv_sec,
				(uint64_t)status->st_mtim.tv_nsec };
	char stamp[17];
	snprintf(stamp, sizeof(stamp), "%016lx", hash_bytes(0, identity, sizeof(identity)));
	snprintf(ret, COPY_NAME_SIZE, MEMFD_NAME_PREFIX "%.160s@%.40s", path_base_name(file->path),
		 *file->build_id ? file->build_id : stamp);
}

static bool has_build_id(const struct reader *reader, const struct link_entry *entry,
			 const char *wanted)
{
	struct elf_segments segments;
	char build_id[BUILD_ID_TEXT_SIZE];
	return link_entry_segments(reader, entry, &segments) &&
	       elf_build_id(reader, &segments, build_id) && strcmp(build_id, wanted) == 0;
}

static bool is_same_build(const struct loader *loader, const struct library *library,
			  const struct library_file *file)
{
	// The place of the dynamic section rules out nearly all, with nothing read.
	const struct link_entry *entry = &library->entry;
	if (entry->dynamic - entry->bias != elf_segment_find(&file->segments, PT_DYNAMIC)->p_vaddr)
		return false;
	if (*file->build_id)
		return has_build_id(&loader->process->reader, entry, file->build_id);
	char name[COPY_NAME_SIZE];
	struct mapping mapping;
	name_copy(file, name);
	return strcmp(library->path, name) == 0 ||
	       (strcmp(library->path, file->path) == 0 &&
		maps_query(loader->process, entry->dynamic, &mapping) &&
		mapping.inode == file->status.st_ino);
}

static const struct library *find_loaded(const struct loader *loader,
					 const struct library_file *file)
{
	FOR_EACH (library, loader->libraries, loader->count)
		if (!library->entry.namespace_id && library->path &&
		    strlen(library->path) < MAILBOX_TEXT_SIZE &&
		    is_same_build(loader, library, file))
			return library;
	return NULL;
}

// dlopen() would answer with that library, whatever is at the path now.
static bool path_is_taken(const struct loader *loader, const char *path)
{
	FOR_EACH (library, loader->libraries, loader->count)
		if (!library->entry.namespace_id && library->path &&
		    strcmp(library->path, path) == 0)
			return true;
	return false;
}

static struct latt_error *check_by_path(struct visit *visit, const struct library_file *file,
					bool *ret)
{
	const struct mailbox_reply *reply = &visit->line.reply;
	*ret = false;
	if (*file->path != '/' || has_prefix(file->path, "/proc/") ||
	    path_is_taken(&visit->loader, file->path))
		return NULL;
	TRY(visit_try(visit, &(struct line_request){ OP_STAT, .text = file->path }));
	*ret = !reply->error && reply->values[0] == file->status.st_dev &&
	       reply->values[1] == file->status.st_ino;
	return NULL;
}

static struct latt_error *load(struct visit *visit, const char *name, uint32_t flags)
{
	return visit_ask(visit, &(struct line_request){ OP_LOAD, flags, .text = name });
}

static struct latt_error *fill(struct visit *visit, int memfd, const struct library_file *file)
{
	for (off_t done = 0; done < file->status.st_size;) {
		if (done)
			TRY(visit_ask(visit, &(struct line_request){ OP_PING }));
		ssize_t length = sendfile(memfd, file->fd, &done, COPY_PIECE_SIZE);
		if (length < 0 && errno != EINTR)
			return error_from_errno(errno, "cannot copy it");
		if (length == 0)
			return error_create(LATT_ERROR_LIBRARY,
					    "it was cut short while we copied it; try again");
	}
	if (fcntl(memfd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) < 0)
		return error_from_errno(errno, "cannot seal its copy");
	return NULL;
}

static struct latt_error *copy(struct visit *visit, const struct library_file *file)
{
	char name[COPY_NAME_SIZE];
	name_copy(file, name);
	TRY(visit_try(visit, &(struct line_request){ OP_STAT, .text = "/proc/thread-self/comm" }));
	if (visit->line.reply.error == ENOENT)
		return error_create(LATT_ERROR_UNSUPPORTED,
				    "it cannot see that file, and has no /proc to load a copy "
				    "through; mount /proc in its root");
	TRY(visit_ask(visit, &(struct line_request){ OP_MEMFD,
						     .text = name + strlen(MEMFD_NAME_PREFIX) }));
	AUTO_CLOSE int memfd = -1;
	TRY(visit_open_memfd(visit, &memfd));
	return fill(visit, memfd, file);
}

static struct latt_error *load_copy(struct visit *visit, const struct library_file *file,
				    const char *shown_as, uint32_t flags)
{
	char name[COPY_NAME_SIZE];
	name_copy(file, name);
	TRY(copy(visit, file));
	return load(visit, shown_as ? shown_as : name, flags | LOAD_MEMFD);
}

static struct latt_error *load_dependency(struct visit *visit, const struct parcel *parcel)
{
	const struct library_file *file = parcel->file;
	// The loader knows a library by its soname, or else by the name that it shows.
	if (!file->dynamic.soname ||
	    !read_string_equals(&file->reader, file->dynamic.soname, parcel->needed_as))
		return load_copy(visit, file, parcel->needed_as, LOAD_DEPENDENCY);
	bool by_path;
	TRY(check_by_path(visit, file, &by_path));
	return by_path ? load(visit, file->path, LOAD_DEPENDENCY)
		       : load_copy(visit, file, NULL, LOAD_DEPENDENCY);
}

// Libraries that use each other's symbols load only together, so the target's loader gets the whole
// job wherever it would find just the files that we did.
static struct latt_error *check_loader_finds_all(struct visit *visit, const struct plan *plan,
						 bool *ret)
{
	*ret = true;
	FOR_EACH (parcel, plan->parcels, *ret ? plan->count : 0) {
		if ((*parcel)->origin == ORIGIN_OURS)
			*ret = false;
		else if ((*parcel)->origin == ORIGIN_RUN_PATH)
			TRY(check_by_path(visit, (*parcel)->file, ret));
	}
	return NULL;
}

static struct latt_error *load_afresh(struct visit *visit, const struct plan *plan, uint32_t flags,
				      bool *by_memfd_ret)
{
	const struct library_file *file = plan_library(plan);
	bool finds_all;
	TRY(check_loader_finds_all(visit, plan, &finds_all));
	FOR_EACH (slot, plan->parcels, plan->count - 1) {
		const struct parcel *parcel = *slot;
		struct latt_error *error = NULL;
		if (parcel->origin == ORIGIN_THEIR_LIBC)
			error = load(visit, parcel->file->path, LOAD_DEPENDENCY);
		else if (parcel->origin != ORIGIN_THEIRS && !finds_all)
			error = load_dependency(visit, parcel);
		if (error)
			return error_wrap(error, "%s", parcel->needed_as);
	}
	bool by_path = finds_all;
	if (!finds_all)
		TRY(check_by_path(visit, file, &by_path));
	*by_memfd_ret = !by_path;
	return by_path ? load(visit, file->path, flags) : load_copy(visit, file, NULL, flags);
}

struct latt_error *deliver(struct visit *visit, const struct plan *plan, uint32_t flags,
			   struct delivery *ret)
{
	const struct library_file *file = plan_library(plan);
	const struct library *loaded = find_loaded(&visit->loader, file);
	bool by_memfd = loaded && has_prefix(loaded->path, MEMFD_NAME_PREFIX);
	// Opening it again waits for its constructors, and keeps the program from unloading it.
	struct latt_error *error = loaded ? load(visit, loaded->path, flags)
					  : load_afresh(visit, plan, flags, &by_memfd);
	if (error)
		return latt_error_code(error) == LATT_ERROR_NO_PROCESS
			       ? error
			       : error_wrap(error, "cannot load %s into process %d", file->path,
					    visit->process->pid);
	const uint64_t *values = visit->line.reply.values;
	*ret = (struct delivery){ values[0], values[1], by_memfd,
				  loaded && loaded->entry.address == values[0] };
	return NULL;
}
