#include "libattach/visit/visit.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#include "libattach/base/clock.h"
#include "libattach/base/scope.h"
#include "libattach/inject/inject.h"
#include "libattach/inject/landing.h"
#include "libattach/process/files.h"
#include "libattach/process/maps.h"
#include "libattach/process/rights.h"
#include "libattach/process/scheduling.h"
#include "libattach/process/tasks.h"
#include "libattach/threads/phase.h"

// A link map that changes as we read it looks damaged too, but not for this long.
#define DAMAGE_PATIENCE_NS (300 * NS_PER_MS)

static struct backoff patience(const struct visit *visit)
{
	return backoff_start(visit->opts.timeout_ms * NS_PER_MS);
}

// Only those who may trace the process can open `mem`, so nobody else can keep us waiting. Engines
// with different mounts of /proc miss each other here; the target then serves the later one.
static struct latt_error *wait_for_turn(struct visit *visit)
{
	const struct latt_process *process = visit->process;
	visit->turn = openat(process->live_directory, "mem", O_RDONLY | O_CLOEXEC);
	struct backoff backoff = patience(visit);
	while (flock(visit->turn, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
		if (!backoff_pause(&backoff))
			return error_create(
				LATT_ERROR_BUSY,
				"another client has been loading into process %d for %u "
				"ms; try again, or raise --timeout",
				process->pid, visit->opts.timeout_ms);
	return NULL;
}

static struct latt_error *check_libc(const struct loader *loader)
{
	if (loader->kind == LIBC_GLIBC)
		return NULL;
	return error_create(LATT_ERROR_UNSUPPORTED,
			    "process %d %s; use inspect, or a build that is linked with glibc's "
			    "shared library",
			    loader->process->pid, loader_describe_obstacle(loader));
}

static struct latt_error *read_loader(struct visit *visit)
{
	struct loader *loader = &visit->loader;
	pid_t pid = visit->process->pid;
	struct backoff backoff = patience(visit);
	do {
		loader_deinit(loader);
		TRY(loader_init(loader, visit->process));
		TRY(check_libc(loader));
		bool whole = loader->result == WALK_DONE;
		if (whole && phase_is_past_loading(loader))
			return NULL;
		if (!whole && clock_now_ns() - backoff.start_ns > DAMAGE_PATIENCE_NS)
			return error_create(
				LATT_ERROR_UNSAFE,
				"the loader's list of libraries in process %d is damaged, "
				"so loading could crash it; use inspect",
				pid);
	} while (backoff_pause(&backoff));
	return error_create(LATT_ERROR_TIMEOUT,
			    "process %d is still loading the libraries that it starts with; try "
			    "again, or raise --timeout",
			    pid);
}

static struct latt_error *calibrate(struct visit *visit)
{
	struct modules modules;
	TRY(modules_init(&modules, &visit->loader));
	visit->thread_source = calibrate_threads(&modules);
	modules_deinit(&modules);
	return NULL;
}

struct latt_error *visit_init(struct visit *visit, struct latt_process *process,
			      const struct latt_opts *opts, enum visit_purpose purpose)
{
	*visit = (struct visit){ .process = process, .opts = *opts, .turn = -1 };
	line_init(&visit->line, process, opts->timeout_ms);
	TRY(process_refresh(process));
	if (purpose != VISIT_TO_DETACH && purpose != VISIT_TO_EXAMINE)
		TRY(rights_check_runnable(process));
	if (purpose != VISIT_TO_EXAMINE)
		TRY(wait_for_turn(visit));
	if (purpose == VISIT_TO_DETACH) {
		TRY(loader_init(&visit->loader, process));
	} else {
		TRY(read_loader(visit));
		TRY(calibrate(visit));
		seccomp_check_init(&visit->seccomp, &visit->loader, purpose == VISIT_TO_ATTACH,
				   opts->flags & LATT_ASSUME_SECCOMP_OK, &visit->hold_ns);
	}
	return presence_read(&visit->loader, &visit->presence);
}

void visit_deinit(struct visit *visit)
{
	struct line *line = &visit->line;
	if (visit->open && line_call(line, &(struct line_request){ OP_BYE }) == LINE_ANSWERED &&
	    !line->reply.error && line->reply.values[0])
		line_wait_for_exit(line);
	line_deinit(line);
	seccomp_check_deinit(&visit->seccomp);
	loader_deinit(&visit->loader);
	close_if_open(&visit->turn);
}

static struct latt_error *greet(struct visit *visit, uint64_t mailbox, bool is_agent,
				enum line_outcome *outcome_ret)
{
	struct line *line = &visit->line;
	TRY(line_connect(line, mailbox));
	*outcome_ret =
		line->inner_tid ? line_call(line, &(struct line_request){ OP_HELLO }) : LINE_GONE;
	visit->open = *outcome_ret == LINE_ANSWERED;
	visit->in_agent = is_agent;
	return NULL;
}

struct latt_error *visit_greet_agent(struct visit *visit, enum line_outcome *outcome_ret)
{
	*outcome_ret = LINE_GONE;
	if (!presence_refresh(&visit->loader, &visit->presence) || !visit->presence.control_tid)
		return NULL;
	return greet(visit, visit->presence.state + offsetof(struct agent_state, mailbox), true,
		     outcome_ret);
}

// The control thread answers a start at once, but takes the next request only after the replay.
struct latt_error *visit_await_replay(struct latt_process *process, uint32_t timeout_ms)
{
	AUTO_FREE struct visit *visit = malloc(sizeof(*visit));
	if (!visit)
		return error_no_memory();
	enum line_outcome outcome = LINE_GONE;
	struct latt_error *error = visit_init(
		visit, process, &(struct latt_opts){ .timeout_ms = timeout_ms }, VISIT_TO_DETACH);
	if (!error)
		error = visit_greet_agent(visit, &outcome);
	if (!error && outcome != LINE_GONE && outcome != LINE_ANSWERED)
		error = error_create(LATT_ERROR_TIMEOUT,
				     "the tools in process %d are still at their replay after %u "
				     "ms; raise --timeout",
				     process->pid, timeout_ms);
	visit_deinit(visit);
	return error;
}

struct latt_error *visit_read_again(struct visit *visit)
{
	maps_forget(visit->process);
	TRY(loader_read_libraries(&visit->loader));
	return presence_read(&visit->loader, &visit->presence);
}

void visit_describe(const struct visit *visit, struct agent_setup *ret)
{
	const struct loader *loader = &visit->loader;
	*ret = (struct agent_setup){
		.layout = loader->layout,
		.phase = phase_read(loader),
		.gate = phase_find_gate(visit->process),
		.execve = loader_libc_symbol(loader, "execve", NULL),
		.thread_atexit = loader_libc_symbol(loader, "__cxa_thread_atexit_impl", NULL),
	};
	const char *exe = visit->loader.count ? visit->loader.libraries[0].path : NULL;
	snprintf(ret->exe, sizeof(ret->exe), "%s", exe ? exe : "");
}

struct latt_error *visit_find_cause(const struct visit *visit, struct latt_error *error)
{
	struct latt_error *gone = error && latt_error_code(error) != LATT_ERROR_NO_PROCESS
					  ? process_check_image(visit->process)
					  : NULL;
	if (!gone)
		return error;
	latt_error_destroy(error);
	return gone;
}

// A helper that has yet to run has not told us its id. But it is the newest thread.
static struct latt_error *check_helper_fed(const struct latt_process *process, uint64_t landing)
{
	size_t count;
	AUTO_FREE pid_t *tids =
		landing_is_busy(process, landing) ? tasks_list(process, &count) : NULL;
	return tids ? scheduling_check_fed(process, tids[count - 1]) : NULL;
}

// A thread of ours may be there for tools, be left from a client that died, or be on its way in or
// out. Only if there is none do we borrow one of the program's.
static struct latt_error *reach_thread(struct visit *visit, bool *injected_ret)
{
	struct latt_process *process = visit->process;
	struct backoff backoff = patience(visit);
	uint64_t landing = 0;
	for (;;) {
		enum line_outcome outcome;
		TRY(visit_greet_agent(visit, &outcome));
		if (outcome == LINE_GONE && !landing)
			landing = landing_find(process);
		if (outcome == LINE_GONE && landing)
			TRY(greet(visit, landing + LANDING_MAILBOX, false, &outcome));
		if (outcome != LINE_GONE)
			return line_explain(&visit->line, outcome);
		TRY(process_check_image(process));
		bool busy = landing && landing_is_busy(process, landing);
		if ((busy || *injected_ret) && !backoff_pause(&backoff))
			break;
		if (busy)
			continue;
		TRY(inject_helper(&visit->loader, &visit->seccomp, visit->opts.timeout_ms, &landing,
				  &visit->hold_ns));
		TRY(presence_read(&visit->loader, &visit->presence));
		if (!*injected_ret)
			backoff = patience(visit);
		*injected_ret = true;
	}
	TRY(rights_check_runnable(process));
	TRY(check_helper_fed(process, landing));
	return error_create(LATT_ERROR_TIMEOUT,
			    "our thread in process %d has neither answered nor left in %u ms; try "
			    "again, or raise --timeout",
			    process->pid, visit->opts.timeout_ms);
}

struct latt_error *visit_begin(struct visit *visit)
{
	bool injected = false;
	TRY(reach_thread(visit, &injected));
	// The program can put a filter on all its threads at any time, ours too.
	if (!injected)
		TRY(seccomp_check_our_thread(&visit->seccomp, visit->line.doorbell.tid));
	TRY(visit_read_again(visit));
	// Starting the helper has brought libpthread in.
	return visit->thread_source == THREADS_ONLY_MAIN ? calibrate(visit) : NULL;
}

struct latt_error *visit_enter_agent(struct visit *visit)
{
	pid_t pid = visit->process->pid;
	if (!visit->presence.agent)
		TRY(visit_read_again(visit));
	if (!visit->presence.entry)
		return error_create(LATT_ERROR_LIBRARY,
				    "our agent is not to be found in process %d after loading; "
				    "reinstall lateattach",
				    pid);
	TRY(visit_ask(visit,
		      &(struct line_request){ OP_ENTER_AGENT, .argument = visit->presence.entry }));
	visit->open = false;
	struct backoff backoff = patience(visit);
	do {
		enum line_outcome outcome;
		TRY(visit_greet_agent(visit, &outcome));
		if (outcome != LINE_GONE)
			return line_explain(&visit->line, outcome);
		TRY(process_check_image(visit->process));
	} while (backoff_pause(&backoff));
	return error_create(LATT_ERROR_SYSTEM,
			    "our agent did not start in process %d; check its memory limits", pid);
}

struct latt_error *visit_try(struct visit *visit, const struct line_request *request)
{
	enum line_outcome outcome = line_call(&visit->line, request);
	if (outcome == LINE_ANSWERED)
		return NULL;
	visit->open = false;
	return line_explain(&visit->line, outcome);
}

struct latt_error *visit_ask(struct visit *visit, const struct line_request *request)
{
	TRY(visit_try(visit, request));
	return line_explain(&visit->line, LINE_ANSWERED);
}

struct latt_error *visit_check_proc(struct visit *visit, bool *ret)
{
	TRY(visit_try(visit, &(struct line_request){ OP_STAT, .text = "/proc/thread-self/comm" }));
	*ret = visit->line.reply.error != ENOENT;
	return NULL;
}

struct latt_error *visit_open_memfd(const struct visit *visit, int *ret)
{
	const struct line *line = &visit->line;
	*ret = files_open_memfd(visit->process, line->doorbell.tid, (int)line->reply.values[0],
				line->reply.values[1]);
	if (*ret >= 0)
		return NULL;
	if (errno == ENOENT || errno == EINVAL)
		return error_create(LATT_ERROR_BUSY, "the program closed our memfd; try again");
	return error_from_errno(errno, "cannot open our memfd in process %d", visit->process->pid);
}
