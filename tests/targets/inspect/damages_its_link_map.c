// Opens two libraries, then damages the first one's entry as its last argument says.
#include <dlfcn.h>
#include <link.h>

#include "waits.h"

#define LONG_NAME_LENGTH 100000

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
	else
		map->l_name = memset(long_name, 'n', LONG_NAME_LENGTH);
	return echo();
}
