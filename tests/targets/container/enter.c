// usage: enter ROOT PROGRAM [ARGUMENT...]
//
// Inside new namespaces, does what a container's runtime does: makes ROOT the root, with a /proc of
// its own and no way back to the old one.
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "target.h"

int main(int argc, char **argv)
{
	CHECK(argc >= 3);
	CHECK(mount(argv[1], argv[1], NULL, MS_BIND, NULL) == 0 && chdir(argv[1]) == 0);
	CHECK(mount("proc", "proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0);
	CHECK(syscall(SYS_pivot_root, ".", ".") == 0);
	CHECK(umount2(".", MNT_DETACH) == 0 && chdir("/") == 0);
	CHECK(execve(argv[2], argv + 2, (char *[]){ NULL }) == 0);
}
