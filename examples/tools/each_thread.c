// Logs the CPU time that each thread has used so far, asking on the thread itself.
#include <lateattach/tool.h>
#include <time.h>

static void on_thread(struct latt_tool *tool, const struct latt_event *event, void *context)
{
	struct timespec used;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	latt_log(tool, "thread %d has run for %ld ms", (int)event->thread.tid,
		 used.tv_sec * 1000 + used.tv_nsec / 1000000);
}

int latt_tool_init(struct latt_tool *tool)
{
	return latt_on_each_thread(tool, on_thread, NULL);
}
