// The control of the soak: a tool that leaves something behind each time that it starts.
#include <fcntl.h>
#include <lateattach/tool.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *linger(void *unused)
{
	for (;;)
		pause();
}

int latt_tool_init(struct latt_tool *tool)
{
	static void *volatile block;
	const char *bytes = latt_option(tool, "bytes");
	if (bytes) {
		size_t size = strtoul(bytes, NULL, 10);
		block = memset(malloc(size), 1, size);
		return !block;
	}
	pthread_t thread;
	return open("/dev/null", O_RDONLY | O_CLOEXEC) < 0 ||
	       pthread_create(&thread, NULL, linger, NULL);
}
