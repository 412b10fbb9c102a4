#include "libattach/profile/perf_map.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "libattach/base/array.h"
#include "libattach/base/scope.h"
#include "libattach/process/files.h"
#include "proto/macros.h"

#define CHUNK_SIZE 65536
#define MAX_FILE_SIZE ((off_t)256 << 20)
#define MAX_UNSORTED 512

struct perf_map_entry {
	uint64_t start, size;
	size_t order;
	const char *name;
};

void perf_map_deinit(struct perf_map *map)
{
	if (map->is_open)
		close(map->fd);
	free(map->entries);
	pool_deinit(&map->names);
	*map = (struct perf_map){ 0 };
}

// Anyone may put a file in /tmp.
static int open_map(const struct latt_process *process)
{
	char path[48];
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", process->inner_pid);
	AUTO_CLOSE int fd = files_open(process, path);
	struct stat file, owner;
	if (fd < 0 || fstat(fd, &file) < 0 || fstat(process->directory, &owner) < 0)
		return -1;
	return !file.st_uid || file.st_uid == owner.st_uid ? take_fd(&fd) : -1;
}

// "start size name", with the numbers in hexadecimal.
static void add_line(struct perf_map *map, char *line)
{
	uint64_t start = strtoull(line, &line, 16), size = strtoull(line, &line, 16);
	const char *name = size && *line == ' ' ? pool_copy_text(&map->names, line + 1) : NULL;
	struct perf_map_entry *entry = name ? ARRAY_APPEND(map->entries, map->count) : NULL;
	if (!entry)
		return;
	*entry = (struct perf_map_entry){ start, size, map->count, name };
	map->longest = GREATER(map->longest, size);
}

static bool read_chunk(struct perf_map *map)
{
	char chunk[CHUNK_SIZE];
	ssize_t size = pread(map->fd, chunk, sizeof(chunk), map->offset);
	char *line = chunk;
	for (char *end; size > 0 && (end = memchr(line, '\n', (size_t)(chunk + size - line)));
	     line = end + 1) {
		*end = '\0';
		add_line(map, line);
	}
	// A line that has no end yet is read again, unless it is absurdly long.
	map->offset += line == chunk && size == CHUNK_SIZE ? size : line - chunk;
	return size == CHUNK_SIZE;
}

static int compare_starts(const void *a, const void *b)
{
	const struct perf_map_entry *left = a, *right = b;
	return COMPARE(left->start, right->start);
}

void perf_map_update(struct perf_map *map, const struct latt_process *process)
{
	struct stat file;
	if (map->is_open && fstat(map->fd, &file) == 0 && file.st_size < map->offset)
		perf_map_deinit(map); // It is being written anew.
	if (!map->is_open && process) {
		map->fd = open_map(process);
		map->is_open = map->fd >= 0;
	}
	while (map->is_open && map->offset < MAX_FILE_SIZE && read_chunk(map))
		;
	if (map->count - map->sorted > MAX_UNSORTED) {
		qsort(map->entries, map->count, sizeof(*map->entries), compare_starts);
		map->sorted = map->count;
	}
}

const char *perf_map_find(const struct perf_map *map, uint64_t address)
{
	for (size_t i = map->count; i-- > map->sorted;)
		if (address - map->entries[i].start < map->entries[i].size)
			return map->entries[i].name;
	size_t low = ARRAY_COUNT_UP_TO(map->entries, map->sorted, start, address);
	const struct perf_map_entry *best = NULL;
	while (low-- && address - map->entries[low].start < map->longest) {
		const struct perf_map_entry *entry = &map->entries[low];
		if (address - entry->start < entry->size && (!best || entry->order > best->order))
			best = entry;
	}
	return best ? best->name : NULL;
}
