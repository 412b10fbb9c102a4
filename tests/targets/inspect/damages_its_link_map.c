// Opens two libraries, then damages the first one's entry as its last argument says.
#include <dlfcn.h>
#include <link.h>

#include "waits.h"

#define LONG_NAME_LENGTH 100000
#define TOO_MANY_LIBRARIES 66000
#define LINK_MAP_SIZE 1536

// Appends copies of an entry, with all links in order.
static void lengthen(struct link_map *last)
{
	const struct link_map *model = last;
	for (int i = 0; i < TOO_MANY_LIBRARIES; i++) {
		struct link_map *map = calloc(1, LINK_MAP_SIZE);
		CHECK(map);
		*map = (struct link_map){ model->l_addr, model->l_name, model->l_ld, NULL, last };
		*(struct link_map **)(map + 1) = map; // l_real
		last = last->l_next = map;
	}
}

int main(int argc, char **argv)
{
	target_begin();
	CHECK(argc == 4);
	struct link_map *map = dlopen(argv[1], RTLD_NOW);
	CHECK(map && dlopen(argv[2], RTLD_NOW));
	static char long_name[LONG_NAME_LENGTH + 1];
	if (strcmp(argv[3], "loop") == 0)
		map->l_next = map->l_prev;
	else if (strcmp(argv[3], "self") == 0)
		map->l_next = map;
	else if (strcmp(argv[3], "wild") == 0)
		map->l_next = (void *)8;
	else if (strcmp(argv[3], "nameless") == 0)
		map->l_name = (void *)8;
	else if (strcmp(argv[3], "endless") == 0)
		lengthen(map->l_next);
	else
		map->l_name = memset(long_name, 'n', LONG_NAME_LENGTH);
	return echo();
}
