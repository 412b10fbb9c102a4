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
	ret->name = line + strspn(line, " ");
	return true;
}

struct maps *maps_read(int directory)
{
	struct maps *maps = calloc(1, sizeof(*maps));
	if (!maps)
		return NULL;
	maps->text = file_read_all_at(directory, "maps", MAPS_LIMIT);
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

bool maps_query(struct latt_process *process, uint64_t address, struct mapping *ret)
{
	AUTO_CLOSE int fd = openat(process->live_directory, "maps", O_RDONLY | O_CLOEXEC);
	struct map_query query = { .size = sizeof(query), .address = address };
	if (fd >= 0 && ioctl(fd, MAP_QUERY, &query) == 0) {
		*ret = (struct mapping){ query.start,
					 query.end,
					 query.inode,
					 query.flags & MAP_QUERY_WRITABLE,
					 query.flags & MAP_QUERY_EXECUTABLE,
					 "",
					 query.offset };
		return true;
	}
	const struct mapping *mapping = maps_find(process, address);
	if (mapping) {
		*ret = *mapping;
		ret->name = "";
	}
	return mapping;
}
