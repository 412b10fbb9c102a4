// The file by which one of our programs starts itself again.
#pragma once

#include <errno.h>
#include <sys/auxv.h>

// The link stays true when an upgrade replaces the file. But the tarball's launcher runs us through
// a loader, which the link then names; it gives its own whole path as our name.
static inline const char *own_program(void)
{
	return getauxval(AT_BASE) ? "/proc/self/exe" : program_invocation_name;
}
