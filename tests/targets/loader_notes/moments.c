// Prints each call of r_brk for one load and unload, and whether the library is relocated by then.
#include "loader_notes/r_brk.h"

static uintptr_t self_offset;
static volatile int loading;

static void on_r_brk(void)
{
	const struct r_debug *debug = live_r_debug();
	const struct link_map *last = debug->r_map;
	while (last->l_next)
		last = last->l_next;
	void **self = (void **)(last->l_addr + self_offset);
	if (debug->r_state != RT_CONSISTENT)
		puts(debug->r_state == RT_ADD ? "add" : "delete");
	else if (loading)
		puts(*self == self ? "consistent, relocated" : "consistent, not relocated");
	else
		puts("consistent");
}

int main(int argc, char **argv)
{
	target_begin();
	struct link_map *library = dlopen(argv[1], RTLD_NOW);
	CHECK(library);
	self_offset = (uintptr_t)dlsym(library, "self") - library->l_addr;
	dlclose(library);
	hook_r_brk(on_r_brk);
	loading = 1;
	library = dlopen(argv[1], RTLD_NOW);
	loading = 0;
	dlclose(library);
	_Exit(0);
}
