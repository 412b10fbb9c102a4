#include "libattach/process/maps.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>

#include "libattach/base/array.h"
#include "libattach/base/file.h"
#include "libattach/base/scope.h"

#define MAPS_LIMIT ((size_t)1 << 30)

// struct procmap_query, from Linux 6.11.
struct map_query {
	uint64_t size, query_flags, address;
	uint64_t start, end, flags, page_size, offset, inode;
	uint32_t device_major, device_minor, name_size, build_id_size;
	uint64_t name, build_id;
};
#define MAP_QUERY _IOWR('f', 17, struct map_query)
#define MAP_QUERY_WRITABLE 2
#define MAP_QUERY_EXECUTABLE 4
#define MAP_QUERY_OR_NEXT 16

// A newline is the one character that the kernel escapes in a name there.
static const char *restore_newlines(char *name)
{
	static const char escape[] = "\\012";
	for (char *at = name; (at = strstr(at, escape)); at++) {
		*at = '\n';
		memmove(at + 1, at + strlen(escape), strlen(at + strlen(escape)) + 1);
	}
	return name;
}

// "start-end rwxp offset device inode   name"
static bool parse_line(char *line, struct mapping *ret)
{
	ret->start = strtoull(line, &line, 16);
	if (*line != '-')
		return false;
	ret->end = strtoull(line + 1, &line, 16);
	if (strnlen(line, sizeof(" rwxp")) < sizeof(" rwxp"))
		return false;
	ret->writable = line[2] == 'w';
	ret->executable = line[3] == 'x';
	ret->offset = strtoull(line + strlen(" rwxp"), NULL, 16);
	for (int skipped = 0; line && skipped < 3; skipped++)
		line = strchr(line + 1, ' ');
	if (!line)
		return false;
	ret->inode = strtoull(line, &line, 10);
	ret->name = restore_newlines(line + strspn(line, " "));
	return true;
}

static struct maps *read_from(int fd)
{
	struct maps *maps = calloc(1, sizeof(*maps));
	if (!maps)
		return NULL;
	maps->text = file_read_all(fd, MAPS_LIMIT, NULL);
	for (char *rest = maps->text, *line; (line = strsep(&rest, "\n"));) {
		struct mapping mapping, *slot;
		if (parse_line(line, &mapping) &&
		    (slot = ARRAY_APPEND(maps->mappings, maps->count)))
			*slot = mapping;
	}
	if (maps->count)
		return maps;
	maps_destroy(maps);
	return NULL;
}

struct maps *maps_read(int directory)
{
	AUTO_CLOSE int fd = openat(directory, "maps", O_RDONLY | O_CLOEXEC);
	return read_from(fd);
}

void maps_destroy(struct maps *maps)
{
	if (!maps)
		return;
	free(maps->mappings);
	free(maps->text);
	free(maps);
}

const struct maps *maps_get(struct latt_process *process)
{
	for (int tries = 0; !process->maps && tries <= MAPS_TRIES; tries++) {
		if (tries && !process_follow_live_thread(process))
			break;
		process->maps = maps_read(process->live_directory);
	}
	return process->maps;
}

void maps_forget(struct latt_process *process)
{
	maps_destroy(process->maps);
	process->maps = NULL;
}

static int compare_address(const void *address, const void *element)
{
	const struct mapping *mapping = element;
	return *(const uint64_t *)address < mapping->start
		       ? -1
		       : *(const uint64_t *)address >= mapping->end;
}

const struct mapping *maps_find(struct latt_process *process, uint64_t address)
{
	const struct maps *maps = maps_get(process);
	return maps ? bsearch(&address, maps->mappings, maps->count, sizeof(struct mapping),
			      compare_address)
		    : NULL;
}

// Returns 0 or an errno value. `question` gives the address, the flags and room for any name.
static int ask(int fd, struct map_query question, struct mapping *ret)
{
	question.size = sizeof(question);
	if (ioctl(fd, MAP_QUERY, &question) < 0)
		return errno;
	*ret = (struct mapping){ question.start,
				 question.end,
				 question.inode,
				 question.flags & MAP_QUERY_WRITABLE,
				 question.flags & MAP_QUERY_EXECUTABLE,
				 question.name_size ? (const char *)question.name : "",
				 question.offset };
	return 0;
}

static bool ask_about(const struct latt_process *process, uint64_t address, struct mapping *ret)
{
	AUTO_CLOSE int fd = openat(process->live_directory, "maps", O_RDONLY | O_CLOEXEC);
	return ask(fd, (struct map_query){ .address = address }, ret) == 0;
}

bool maps_query(struct latt_process *process, uint64_t address, struct mapping *ret)
{
	if (ask_about(process, address, ret))
		return true;
	const struct mapping *mapping = maps_find(process, address);
	if (mapping) {
		*ret = *mapping;
		ret->name = "";
	}
	return mapping;
}

bool maps_says_writable(const struct latt_process *process, uint64_t address)
{
	struct mapping mapping = { 0 };
	return ask_about(process, address, &mapping) && mapping.writable;
}

bool maps_cursor_init(struct maps_cursor *cursor, int directory)
{
	*cursor = (struct maps_cursor){ openat(directory, "maps", O_RDONLY | O_CLOEXEC) };
	return maps_cursor_seek(cursor, 0, &(struct mapping){ 0 });
}

void maps_cursor_deinit(struct maps_cursor *cursor)
{
	close_if_open(&cursor->fd);
	maps_destroy(cursor->all);
	cursor->all = NULL;
}

static bool seek_among(const struct maps *maps, uint64_t address, struct mapping *ret)
{
	size_t first = ARRAY_COUNT_UP_TO(maps->mappings, maps->count, end, address);
	// The text ends with the vsyscall page, which is the kernel's.
	if (first == maps->count || (int64_t)maps->mappings[first].start < 0)
		return false;
	*ret = maps->mappings[first];
	return true;
}

bool maps_cursor_seek(struct maps_cursor *cursor, uint64_t address, struct mapping *ret)
{
	if (!cursor->all && !cursor->failed) {
		int error = ask(cursor->fd,
				(struct map_query){ .query_flags = MAP_QUERY_OR_NEXT,
						    .address = address,
						    .name = (uintptr_t)cursor->name,
						    .name_size = sizeof(cursor->name) },
				ret);
		if (!error || error == ENOENT)
			return !error;
		// Old kernels refuse, and new ones do if the name is too long.
		cursor->all = read_from(cursor->fd);
		cursor->failed = !cursor->all;
	}
	return cursor->all && seek_among(cursor->all, address, ret);
}
