// A tool that says on which threads its callback ran. Each option makes the callback misbehave.
#include <fenv.h>
#include <lateattach/tool.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "target.h"

#define FIELD(name, value) ((struct latt_field){ name, LATT_FIELD_INT, .integer = (value) })

static bool faults, deadlocks, sleeps, cancels, speaks;

static void misbehave(void)
{
	static __thread pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	if (faults)
		*(volatile int *)8 = 0;
	while (deadlocks)
		pthread_mutex_lock(&mutex);
	if (speaks)
		puts("reached");
	if (sleeps)
		usleep(1);
	if (cancels && syscall(SYS_gettid) != getpid())
		pthread_cancel(pthread_self());
}

static void on_thread(struct latt_tool *tool, const struct latt_event *event, void *context)
{
	CHECK(event->thread.tid == syscall(SYS_gettid) && event->thread.pthread == pthread_self());
	CHECK(fegetround() == FE_TONEAREST);
	volatile char deep[100000]; // More than some threads have.
	for (size_t i = 0; event->replayed && i < sizeof(deep); i += 1000)
		deep[i] = 0;
	for (size_t size = 8; size < 1 << 18; size *= 8) {
		void *volatile block = malloc(size);
		free(block);
	}
	misbehave();
	struct latt_field fields[] = { FIELD("id", event->id), FIELD("tid", event->thread.tid),
				       FIELD("replayed", event->replayed) };
	latt_emit(tool, "reached", fields, 3);
	errno = EXDEV;
}

static void on_missed(struct latt_tool *tool, const struct latt_event *event, void *context)
{
	latt_emit(tool, "told", &FIELD("tid", event->thread.tid), 1);
}

static void forward(struct latt_tool *tool, const struct latt_event *event, void *context)
{
	latt_forward(tool, event);
}

static void ask_late(struct latt_tool *tool, void *context)
{
	CHECK(latt_on_each_thread(tool, on_thread, NULL) < 0);
}

int latt_tool_init(struct latt_tool *tool)
{
	faults = latt_option(tool, "faults");
	deadlocks = latt_option(tool, "deadlocks");
	speaks = latt_option(tool, "speaks");
	sleeps = latt_option(tool, "sleeps");
	cancels = latt_option(tool, "cancels");
	return latt_on_each_thread(tool, on_thread, NULL) || latt_defer(tool, ask_late, NULL) ||
	       latt_subscribe(tool, LATT_EVENT_THREAD_MISSED, on_missed, NULL) ||
	       latt_subscribe(tool, LATT_EVENT_THREAD_START, forward, NULL) ||
	       latt_subscribe(tool, LATT_EVENT_THREAD_EXIT, forward, NULL);
}
