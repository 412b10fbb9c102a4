// Loads a library from r_brk, while another is being unloaded.
#include "loader_notes/r_brk.h"

static const char *volatile other;

static void on_r_brk(void)
{
	const char *path = other;
	if (live_r_debug()->r_state == RT_DELETE && path) {
		other = NULL;
		CHECK(dlopen(path, RTLD_NOW));
	}
}

int main(int argc, char **argv)
{
	other = argv[2];
	hook_r_brk(on_r_brk);
	return dlclose(dlopen(argv[1], RTLD_NOW));
}
