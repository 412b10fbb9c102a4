// What the kernel lets us do to a process from outside. Each thing is tried, and undone at once.
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libattach/base/file.h"
#include "libattach/broker/client.h"
#include "libattach/doctor/examination.h"
#include "libattach/probes/task_iterator.h"
#include "libattach/trace/sample.h"
#include "libattach/watch/route.h"
#include "proto/macros.h"

#define OWN_PROCESSES_PARANOIA 2

static struct latt_error *explain_perf(int number)
{
	char text[16];
	file_read_at(AT_FDCWD, text, sizeof(text), "/proc/sys/kernel/perf_event_paranoid");
	long paranoia = strtol(text, NULL, 10);
	bool is_setting = number == EACCES && paranoia > OWN_PROCESSES_PARANOIA;
	struct latt_error *error =
		error_create(LATT_ERROR_PERMISSION,
			     "we get no perf events (%s), so stacks and profile must stop a "
			     "running thread, and a safe point can take longer to find; %s",
			     strerror(number),
			     is_setting ? "lower kernel.perf_event_paranoid"
					: "allow perf_event_open in our sandbox or container");
	return is_setting ? error_suggest(error, "sudo sysctl kernel.perf_event_paranoid=%d",
					  OWN_PROCESSES_PARANOIA)
			  : error;
}

static void check_perf(struct examination *examination)
{
	struct latt_process *process = examination->process;
	struct sampler sampler;
	bool works = sampler_init(&sampler, process, process->live_tid);
	if (!works && errno == ESRCH && process_follow_live_thread(process))
		works = sampler_init(&sampler, process, process->live_tid);
	if (!works) {
		examination_fail(
			examination, "perf", explain_perf(errno),
			(struct effect){ .limits = VERB_STACKS | VERB_PROFILE | VERBS_THAT_ENTER });
		return;
	}
	sampler_deinit(&sampler);
	examination_pass(examination, "perf", "a running thread can be sampled with no stop");
}

static struct latt_error *try_route(const struct examination *examination, enum route route)
{
	const struct latt_watch_opts opts = { sizeof(opts), 0, examination->opts.timeout_ms,
					      LATT_WATCH_LIBRARIES, route_name(route) };
	struct latt_attachment *watch;
	TRY(latt_watch(examination->process, &opts, &watch));
	return latt_attachment_close(watch);
}

static void check_iterator(struct examination *examination)
{
	struct task_iterator iterator = { 0 };
	int line;
	bool brokered = broker_is_there() && !programs_are_permitted();
	struct latt_error *error =
		brokered ? broker_begin_registers(&line) : task_iterator_init(&iterator);
	if (brokered && !error)
		broker_end(line);
	task_iterator_deinit(&iterator);
	if (!examination_fail(examination, "task_iterator", error, (struct effect){ 0 }))
		examination_pass(examination, "task_iterator",
				 "stacks gets all registers of a blocked thread with no stop");
}

static bool say_the_same(const struct latt_error *a, const struct latt_error *b)
{
	return a && b && strcmp(latt_error_message(a), latt_error_message(b)) == 0;
}

static struct latt_error *explain_snapshots(const struct examination *examination,
					    struct latt_error *cause)
{
	struct latt_error *error = error_wrap(cause, "watch can only compare snapshots");
	if (programs_are_permitted() || broker_is_there() || !geteuid())
		return error;
	return examination->typical ? error_suggest(error, "sudo lateattach doctor")
				    : SUGGEST_SUDO(error, examination->process->pid);
}

static void check_bpf(struct examination *examination)
{
	static const enum route routes[] = { ROUTE_BREAKPOINT, ROUTE_UPROBE_MULTI, ROUTE_UPROBE };
	const struct effect snapshots = { .limits = VERB_WATCH };
	struct latt_error *errors[ARRAY_SIZE(routes)] = { try_route(examination, routes[0]) };
	size_t count =
		errors[0] || route_suits_uprobes(examination->process) ? ARRAY_SIZE(routes) : 1;
	for (size_t i = 1; i < count; i++)
		errors[i] = try_route(examination, routes[i]);
	if (say_the_same(errors[0], errors[1]) && say_the_same(errors[0], errors[2])) {
		examination_fail(examination, "bpf", explain_snapshots(examination, errors[0]),
				 snapshots);
		latt_error_destroy(errors[1]);
		latt_error_destroy(errors[2]);
		return;
	}
	examination_pass(examination, "bpf", "our programs load%s",
			 broker_is_there() && !programs_are_permitted() ? ", through the daemon"
									: "");
	bool none_works = errors[0] && errors[1] && errors[2];
	for (size_t i = 0; i < count; i++)
		if (!examination_fail(examination, route_name(routes[i]), errors[i],
				      none_works ? snapshots : (struct effect){ 0 }))
			examination_pass(examination, route_name(routes[i]),
					 "watch can take this route");
	check_iterator(examination);
}

void examine_kernel(struct examination *examination)
{
	check_perf(examination);
	check_bpf(examination);
}
