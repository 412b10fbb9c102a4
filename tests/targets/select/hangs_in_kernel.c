// Puts its link map on a page of a file system that never answers, so that whoever reads that
// hangs. The argument is any file, which it covers with a FUSE mount of its own.
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <linux/fuse.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "target.h"

#define PAGE 4096

static void answer(int fuse, const struct fuse_in_header *request, int error, void *body,
		   size_t size)
{
	struct fuse_out_header header = { (uint32_t)(sizeof(header) + size), -error,
					  request->unique };
	writev(fuse, (struct iovec[]){ { &header, sizeof(header) }, { body, size } }, 2);
}

// Its end, which comes with its parent's, frees all who wait.
static _Noreturn void serve(int fuse)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	static union {
		struct fuse_in_header header;
		char bytes[1 << 16];
	} request;
	while (read(fuse, &request, sizeof(request)) > 0) {
		struct fuse_init_out init = { 7, 23, .max_write = PAGE };
		struct fuse_attr_out file = { 3600, .attr = { 1, PAGE, .mode = S_IFREG | 0444,
							      .nlink = 1 } };
		if (request.header.opcode == FUSE_INIT)
			answer(fuse, &request.header, 0, &init, sizeof(init));
		else if (request.header.opcode == FUSE_GETATTR)
			answer(fuse, &request.header, 0, &file, sizeof(file));
		else
			answer(fuse, &request.header, ENOSYS, NULL, 0);
		// Whoever waits for a request that we have taken could not even be killed.
		if (request.header.opcode == FUSE_FLUSH)
			pause();
	}
	_exit(0);
}

int main(int argc, char **argv)
{
	target_begin();
	int fuse = open("/dev/fuse", O_RDWR);
	char text[128];
	snprintf(text, sizeof(text), "fd=%d,rootmode=%o,user_id=0,group_id=0", fuse, S_IFREG);
	if (argc != 2 || fuse < 0 || unshare(CLONE_NEWNS) < 0 ||
	    mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
	    mount("hung", argv[1], "fuse", 0, text) < 0)
		return puts("cannot") < 0;
	if (fork() == 0)
		serve(fuse);
	close(fuse);
	int file = open(argv[1], O_RDONLY);
	CHECK(fstat(file, &(struct stat){ 0 }) == 0);
	void *page = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, file, 0);
	CHECK(page != MAP_FAILED && close(file) == 0);
	for (const ElfW(Dyn) *entry = _DYNAMIC; entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == DT_DEBUG)
			((struct r_debug *)entry->d_un.d_ptr)->r_map->l_next = page;
	puts("ready");
	_exit(read(0, text, sizeof(text)) < 0);
}
