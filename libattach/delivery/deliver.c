#include "libattach/delivery/deliver.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/vfs.h>

#include "libattach/base/scope.h"
#include "libattach/core/bridge.h"
#include "libattach/delivery/build.h"
#include "libattach/delivery/namespace.h"
#include "libattach/process/files.h"
#include "proto/macros.h"
#include "proto/strings.h"

// The visit's lease is renewed after each piece.
#define COPY_PIECE_SIZE (4 << 20)

struct destination {
	struct visit *visit;
	int64_t namespace_id;
};

// dlopen() would answer with that library, whatever is at the path now.
static bool path_is_taken(const struct destination *to, const char *path)
{
	const struct loader *loader = &to->visit->loader;
	FOR_EACH (library, loader->libraries, loader->count)
		if (library->entry.namespace_id == to->namespace_id && library->path &&
		    strcmp(library->path, path) == 0)
			return true;
	return false;
}

static struct latt_error *check_by_path(const struct destination *to,
					const struct library_file *file, bool *ret)
{
	const struct mailbox_reply *reply = &to->visit->line.reply;
	*ret = false;
	if (*file->path != '/' || has_prefix(file->path, "/proc/") || path_is_taken(to, file->path))
		return NULL;
	TRY(visit_try(to->visit, &(struct line_request){ OP_STAT, .text = file->path }));
	*ret = !reply->error && reply->values[0] == file->status.st_dev &&
	       reply->values[1] == file->status.st_ino;
	return NULL;
}

static struct latt_error *load(const struct destination *to, const char *name, uint32_t flags)
{
	return visit_ask(to->visit, &(struct line_request){ OP_LOAD, flags,
							    (uint64_t)to->namespace_id, name });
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

static struct latt_error *out_of_sight(void)
{
	return error_create(LATT_ERROR_UNSUPPORTED,
			    "it cannot see that file, and has no /proc to load a copy through; "
			    "mount /proc in its root");
}

static struct latt_error *not_loaded(struct latt_error *error, const struct visit *visit,
				     const struct library_file *file)
{
	return error_wrap(error, "cannot load %s into process %d", file->path, visit->process->pid);
}

static struct latt_error *copy(struct visit *visit, const struct library_file *file)
{
	char name[COPY_NAME_SIZE];
	build_name_copy(file, name);
	bool has_proc;
	TRY(visit_check_proc(visit, &has_proc));
	if (!has_proc)
		return out_of_sight();
	TRY(visit_ask(visit, &(struct line_request){ OP_MEMFD,
						     .text = name + strlen(MEMFD_NAME_PREFIX) }));
	AUTO_CLOSE int memfd = -1;
	TRY(visit_open_memfd(visit, &memfd));
	return fill(visit, memfd, file);
}

static struct latt_error *load_copy(const struct destination *to, const struct library_file *file,
				    const char *shown_as, uint32_t flags)
{
	char name[COPY_NAME_SIZE];
	build_name_copy(file, name);
	TRY(copy(to->visit, file));
	return load(to, shown_as ? shown_as : name, flags | LOAD_MEMFD);
}

static struct latt_error *load_dependency(const struct destination *to, const struct parcel *parcel)
{
	const struct library_file *file = parcel->file;
	// The loader knows a library by its soname, or else by the name that it shows.
	if (!file->dynamic.soname ||
	    !read_string_equals(&file->reader, file->dynamic.soname, parcel->needed_as))
		return load_copy(to, file, parcel->needed_as, LOAD_DEPENDENCY);
	bool by_path;
	TRY(check_by_path(to, file, &by_path));
	return by_path ? load(to, file->path, LOAD_DEPENDENCY)
		       : load_copy(to, file, NULL, LOAD_DEPENDENCY);
}

// Libraries that use each other's symbols load only together, so the target's loader gets the whole
// job wherever it would find just the files that we did.
static struct latt_error *check_loader_finds_all(const struct destination *to,
						 const struct plan *plan, bool *ret)
{
	*ret = true;
	FOR_EACH (parcel, plan->parcels, *ret ? plan->count : 0) {
		// Whatever led its loader to the program's version could come before our run path.
		bool contested = to->namespace_id && (*parcel)->origin == ORIGIN_RUN_PATH &&
				 (*parcel)->needed_as &&
				 loader_library_named(&to->visit->loader, (*parcel)->needed_as);
		if ((*parcel)->origin == ORIGIN_OURS || contested)
			*ret = false;
		else if ((*parcel)->origin == ORIGIN_RUN_PATH)
			TRY(check_by_path(to, (*parcel)->file, ret));
	}
	return NULL;
}

static struct latt_error *load_afresh(const struct destination *to, const struct plan *plan,
				      uint32_t flags, bool *by_memfd_ret)
{
	const struct library_file *file = plan_library(plan);
	bool finds_all;
	TRY(check_loader_finds_all(to, plan, &finds_all));
	FOR_EACH (slot, plan->parcels, plan->count - 1) {
		const struct parcel *parcel = *slot;
		if (to->namespace_id &&
		    (bridge_is_basic(parcel->needed_as) ||
		     loader_library_named_in(&to->visit->loader, to->namespace_id,
					     parcel->needed_as)))
			continue;
		struct latt_error *error = NULL;
		if (parcel->origin == ORIGIN_THEIR_LIBC)
			error = load(to, parcel->file->path, LOAD_DEPENDENCY);
		else if (parcel->origin != ORIGIN_THEIRS && !finds_all)
			error = load_dependency(to, parcel);
		if (error)
			return error_wrap(error, "%s", parcel->needed_as);
	}
	bool by_path = finds_all;
	if (!finds_all)
		TRY(check_by_path(to, file, &by_path));
	*by_memfd_ret = !by_path;
	return by_path ? load(to, file->path, flags) : load_copy(to, file, NULL, flags);
}

struct latt_error *deliver(struct visit *visit, const struct plan *plan, uint32_t flags,
			   struct delivery *ret)
{
	const struct library_file *file = plan_library(plan);
	struct destination to = { visit };
	if (plan->isolated)
		TRY(namespace_prepare(visit, plan, &to.namespace_id));
	const struct library *loaded = build_find_loaded(&visit->loader, to.namespace_id, file);
	bool by_memfd = loaded && has_prefix(loaded->path, MEMFD_NAME_PREFIX);
	// Opening it again waits for its constructors, and keeps the program from unloading it.
	struct latt_error *error =
		loaded ? load(&to, loaded->path, flags) : load_afresh(&to, plan, flags, &by_memfd);
	if (error)
		return latt_error_code(error) == LATT_ERROR_NO_PROCESS
			       ? error
			       : not_loaded(error, visit, file);
	const uint64_t *values = visit->line.reply.values;
	*ret = (struct delivery){ values[0], values[1], by_memfd,
				  loaded && loaded->entry.address == values[0] };
	return NULL;
}

static bool lacks_proc(const struct latt_process *process)
{
	AUTO_CLOSE int proc = files_find(process, "/proc");
	struct statfs system;
	return proc < 0 ? errno == ENOENT
			: fstatfs(proc, &system) == 0 && system.f_type != PROC_SUPER_MAGIC;
}

struct latt_error *deliver_foretell(const struct visit *visit, const struct plan *plan)
{
	const struct library_file *file = plan_library(plan);
	if (!lacks_proc(visit->process) || build_find_loaded(&visit->loader, 0, file))
		return NULL;
	AUTO_CLOSE int theirs = files_find(visit->process, file->path);
	struct stat status;
	if (theirs >= 0 && fstat(theirs, &status) == 0 && status.st_dev == file->status.st_dev &&
	    status.st_ino == file->status.st_ino)
		return NULL;
	return not_loaded(out_of_sight(), visit, file);
}
