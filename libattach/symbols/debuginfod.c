#include "libattach/symbols/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "libattach/base/clock.h"

#define SONAME "libdebuginfod.so.1"

struct client;
static struct {
	struct client *(*begin)(void);
	void (*end)(struct client *);
	void (*set_user_data)(struct client *, void *);
	void *(*get_user_data)(struct client *);
	void (*set_progressfn)(struct client *, int (*)(struct client *, long, long));
	int (*find_debuginfo)(struct client *, const unsigned char *, int, char **);
} calls;
static bool whole;

static void find_calls(void)
{
	void *library = dlopen(SONAME, RTLD_NOW);
#define FIND(name) (calls.name = dlsym(library, "debuginfod_" #name))
	whole = library && FIND(begin) && FIND(end) && FIND(set_user_data) && FIND(get_user_data) &&
		FIND(set_progressfn) && FIND(find_debuginfo);
}

static int is_late(struct client *client, long done, long total)
{
	return clock_now_ns() > *(const int64_t *)calls.get_user_data(client);
}

int debuginfod_download(struct build_id id, int64_t deadline_ns, const char **fault)
{
	const char *urls = secure_getenv("DEBUGINFOD_URLS");
	if (!urls || !*urls)
		return -1;
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, find_calls);
	struct client *client = whole ? calls.begin() : NULL;
	if (!client) {
		*fault =
			"DEBUGINFOD_URLS is set, but " SONAME " is missing; install libdebuginfod1";
		return -1;
	}
	calls.set_user_data(client, &deadline_ns);
	calls.set_progressfn(client, is_late);
	int fd = calls.find_debuginfo(client, id.bytes, (int)id.size, NULL);
	calls.end(client);
	if (fd < 0 && clock_now_ns() > deadline_ns)
		*fault = "debuginfod did not deliver its debug file in time; raise --timeout";
	else if (fd < 0 && fd != -ENOENT)
		*fault = "debuginfod could not be asked for its debug file; check DEBUGINFOD_URLS";
	return fd < 0 ? -1 : fd;
}
