#include "libattach/unwind/go.h"

#include <string.h>

#include "proto/macros.h"
#include "proto/strings.h"

bool go_is_stack_root(const char *function)
{
	static const char *const roots[] = { "asmcgocall", "goexit", "mcall",	   "morestack",
					     "mstart",	   "rt0_go", "systemstack" };
	if (!function || !has_prefix(function, "runtime."))
		return false;
	const char *name = function + strlen("runtime.");
	FOR_EACH (root, roots, ARRAY_SIZE(roots))
		if (has_prefix(name, *root) &&
		    (!name[strlen(*root)] || strcmp(name + strlen(*root), ".abi0") == 0))
			return true;
	return false;
}
