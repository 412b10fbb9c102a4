// Sends a record from a signal handler, 10,000 times a second.
//
//   unwind   the handler also takes a stack trace
//   walk     it does so with latt_backtrace(), and sends 0 for one that is truncated
#include <execinfo.h>
#include <lateattach/tool.h>
#include <signal.h>
#include <time.h>

#define SAMPLE_SIGNAL (SIGRTMIN + 3)

static struct latt_tool *sampler;
static struct sigaction old_action;
static timer_t timer;
static bool unwinds, walks;

static int count_frames(void)
{
	void *frames[32];
	return unwinds ? backtrace(frames, 32) : 0;
}

static int walk(const void *context)
{
	uint64_t frames[64];
	bool truncated;
	int count = latt_backtrace(sampler, context, frames, 64, &truncated);
	return count < 0 || truncated ? 0 : count;
}

static void on_signal(int signal, siginfo_t *info, void *context)
{
	int count = walks ? walk(context) : count_frames();
	struct latt_field frames = { "frames", LATT_FIELD_INT, { .integer = count } };
	latt_emit(sampler, "sample", &frames, 1);
}

int latt_tool_init(struct latt_tool *tool)
{
	struct sigaction action = { .sa_sigaction = on_signal,
				    .sa_flags = SA_RESTART | SA_SIGINFO };
	struct sigevent notice = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SAMPLE_SIGNAL };
	struct itimerspec fast = { { 0, 100000 }, { 0, 100000 } };
	sampler = tool;
	unwinds = latt_option(tool, "unwind");
	walks = latt_option(tool, "walk");
	count_frames(); // The first trace loads the unwinder.
	return sigaction(SAMPLE_SIGNAL, &action, &old_action) ||
	       timer_create(CLOCK_MONOTONIC, &notice, &timer) ||
	       timer_settime(timer, 0, &fast, NULL);
}

void latt_tool_fini(struct latt_tool *tool)
{
	timer_delete(timer);
	// Ignoring a signal also discards it where it is pending.
	sigaction(SAMPLE_SIGNAL, &(struct sigaction){ .sa_handler = SIG_IGN }, NULL);
	sigaction(SAMPLE_SIGNAL, &old_action, NULL);
}
