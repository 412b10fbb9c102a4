#include "libattach/symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

#include "libattach/base/scope.h"
#include "libattach/process/files.h"
#include "libattach/process/maps.h"
#include "libattach/symbols/debuginfod.h"
#include "libattach/symbols/dwz_link.h"
#include "libattach/symbols/elf_stock.h"
#include "proto/macros.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

// What the right file has: this build id or, if that is empty, this checksum.
struct mark {
	struct build_id id;
	uint32_t checksum;
};

static Elf *if_marked(Elf *elf, const struct mark *mark)
{
	struct dwz_link common = dwz_link_read(elf);
	if (!common.leads_on && common.id.size && common.id.size == mark->id.size &&
	    memcmp(common.id.bytes, mark->id.bytes, mark->id.size) == 0)
		return elf;
	if (mark->id.size)
		return module_elf_if_build(elf, mark->id);
	size_t size;
	const char *bytes = elf_rawfile(elf, &size);
	if (bytes && crc32_z(0, (const Bytef *)bytes, size) == mark->checksum)
		return elf;
	elf_end(elf);
	return NULL;
}

// Closes the descriptor, which may be -1.
static struct debug_file try_fd(const struct debug_search *search, const struct mark *mark, int fd)
{
	AUTO_CLOSE int owned = fd;
	Elf *elf = if_marked(
		elf_stock_borrow(owned, search->is_for_keeps ? NULL : search->borrower), mark);
	return (struct debug_file){ elf, symbol_file_get(elf, search->borrower ? owned : -1) };
}

PRINTF_LIKE(3)
static struct debug_file try_path(const struct debug_search *search, const struct mark *mark,
				  const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	struct debug_file file = try_fd(search, mark, files_open(search->process, path));
	file.path = file.elf ? strdup(path) : NULL;
	return file;
}

static struct debug_file try_build_id(const struct debug_search *search, struct build_id id)
{
	if (id.size < 2 || id.size > BUILD_ID_TEXT_SIZE / 2)
		return (struct debug_file){ 0 };
	char digits[BUILD_ID_TEXT_SIZE], path[BUILD_ID_TEXT_SIZE + 64];
	for (size_t i = 0; i < id.size; i++)
		snprintf(digits + 2 * i, 3, "%02x", id.bytes[i]);
	snprintf(path, sizeof(path), DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", digits,
		 digits + 2);
	struct debug_file file = try_path(search, &(struct mark){ id }, "%s", path);
	return file.elf ? file : try_fd(search, &(struct mark){ id }, files_open_own(path));
}

static struct debug_file try_download(const struct debug_search *search, struct build_id id)
{
	int fd = id.size && search->download_deadline_ns
			 ? debuginfod_download(id, search->download_deadline_ns, search->fault)
			 : -1;
	return try_fd(search, &(struct mark){ id }, fd);
}

// The loader's name for a library may be relative or a link. The kernel's is neither, but it is
// from our root where the target has only changed its own.
static size_t list_own_paths(const struct debug_search *search, const char *ret[2])
{
	const struct mapping *mapping = maps_find(search->process, search->library->start);
	const char *path = search->library->path;
	size_t count = 0;
	if (mapping && *mapping->name == '/')
		ret[count++] = mapping->name;
	if (path && *path == '/' && (!count || strcmp(path, ret[0]) != 0))
		ret[count++] = path;
	return count;
}

static int directory_length(const char *absolute_path)
{
	return (int)(strrchr(absolute_path, '/') - absolute_path);
}

static struct debug_file try_link(const struct debug_search *search, const char *name,
				  const struct mark *mark)
{
	static const struct place {
		const char *before, *after;
	} places[] = { { "", "/.debug" }, { DEBUG_DIRECTORY, "" }, { "", "" } };
	const char *paths[2];
	size_t count = list_own_paths(search, paths);
	struct debug_file file = { 0 };
	FOR_EACH (path, paths, count)
		FOR_EACH (place, places, file.elf ? 0 : ARRAY_SIZE(places))
			file = try_path(search, mark, "%s%.*s%s/%s", place->before,
					directory_length(*path), *path, place->after, name);
	return file;
}

static struct build_id build_id_of(Elf *elf)
{
	const void *bytes = NULL;
	ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
	return (struct build_id){ bytes, (size_t)GREATER(size, 0) };
}

struct debug_file debug_file_find(const struct debug_search *search, Elf *own)
{
	struct mark mark = { build_id_of(own) };
	struct debug_file file = try_build_id(search, mark.id);
	const char *link = file.elf ? NULL : dwelf_elf_gnu_debuglink(own, &mark.checksum);
	return link ? try_link(search, link, &mark) : file;
}

struct debug_file debug_file_download(const struct debug_search *search, Elf *own)
{
	return try_download(search, build_id_of(own));
}

struct debug_file debug_file_find_shared(const struct debug_search *search, const char *referrer,
					 const char *name, struct build_id id)
{
	const struct mark mark = { id };
	struct debug_file file = try_build_id(search, id);
	if (!file.elf && *name == '/')
		file = try_path(search, &mark, "%s", name);
	else if (!file.elf && referrer)
		file = try_path(search, &mark, "%.*s/%s", directory_length(referrer), referrer,
				name);
	else if (!file.elf)
		file = try_link(search, name, &mark);
	return file.elf ? file : try_download(search, id);
}

void debug_file_deinit(struct debug_file *file)
{
	symbol_file_put(file->file);
	elf_end(file->elf);
	free(file->path);
}
