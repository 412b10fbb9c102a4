// A tool that uses what a second glibc would get wrong, on each kind of thread.
#include <ctype.h>
#include <dlfcn.h>
#include <lateattach/tool.h>
#include <link.h>
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "target.h"

#define FIELD(name, value) ((struct latt_field){ name, LATT_FIELD_INT, .integer = (value) })

int edition(void);

static struct latt_tool *running;
static pthread_key_t key;
static __thread int own_tls = 7;
static volatile double minus_one = -1;

static void on_key_destroyed(void *value)
{
	latt_emit(running, "destroyed", &FIELD("tid", (long)value), 1);
}

static void use_glibc(void)
{
	long tid = syscall(SYS_gettid);
	CHECK(own_tls++ == 7);
	CHECK(!pthread_getspecific(key) && pthread_setspecific(key, (void *)tid) == 0);
	volatile char letter = 'q';
	CHECK(isalpha(letter) && toupper(letter) == 'Q' && MB_CUR_MAX == 1);
	char *text;
	CHECK(asprintf(&text, "%.1f", 2.5) == 3 && strtod(text, NULL) == 2.5);
	free(text);
	errno = 0;
	CHECK(isnan(log(minus_one)) && errno == EDOM);
	latt_emit(running, "used", &FIELD("tid", tid), 1);
}

static void on_event(struct latt_tool *tool, const struct latt_event *event, void *context)
{
	if (!event->replayed)
		use_glibc();
}

static void on_thread(struct latt_tool *tool, const struct latt_event *event, void *context)
{
	use_glibc();
}

static void *own_thread(void *unused)
{
	use_glibc();
	return NULL;
}

static int count_own_and_program(struct dl_phdr_info *info, size_t size, void *count)
{
	*(int *)count += !*info->dlpi_name && info->dlpi_phnum > 6; // The vDSO may have no name.
	*(int *)count += strstr(info->dlpi_name, "uses_glibc") != NULL;
	return 0;
}

static void at_exit(void)
{
	printf("the tool's handler\n");
}

static void open_files(struct latt_tool *tool)
{
	const char *plugin = latt_option(tool, "plugin"), *file = latt_option(tool, "file");
	CHECK(!plugin || (dlopen(plugin, RTLD_NOW | RTLD_GLOBAL) &&
			  dlsym(RTLD_DEFAULT, "plugin_constructed")));
	CHECK(!file || (fputs("never flushed", fopen(file, "we")) >= 0 && atexit(at_exit) == 0));
}

int latt_tool_init(struct latt_tool *tool)
{
	running = tool;
	open_files(tool);
	CHECK(pthread_key_create(&key, on_key_destroyed) == 0);
	int found = 0;
	dl_iterate_phdr(count_own_and_program, &found);
	struct latt_field fields[] = {
		FIELD("edition", edition()),
		FIELD("key", key),
		FIELD("found", found),
		FIELD("has_environment", environ && *environ),
	};
	latt_emit(tool, "started", fields, sizeof(fields) / sizeof(*fields));
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, own_thread, NULL) == 0);
	CHECK(pthread_join(thread, NULL) == 0);
	if (latt_option(tool, "everywhere"))
		return latt_on_each_thread(tool, on_thread, NULL);
	return latt_subscribe(tool, LATT_EVENT_KEY_CREATE, on_event, NULL) ||
	       latt_subscribe(tool, LATT_EVENT_THREAD_START, on_event, NULL);
}

void latt_tool_fini(struct latt_tool *tool)
{
	pthread_key_delete(key);
}
