#include "daemon/hub/workers.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/syscall.h>

#include "daemon/control.h"
#include "daemon/hub/orders.h"
#include "daemon/hub/peer.h"
#include "daemon/hub/streams.h"
#include "daemon/service/reply.h"
#include "libattach/base/file.h"
#include "libattach/base/own_program.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

#define IDLE_US (5 * 1000 * 1000)

// Its child source reaps it. Should it not go by itself, as when its user has stopped it, it is
// killed.
void worker_destroy(struct worker *worker)
{
	LIST_REMOVE(worker, link);
	sd_event_source_disable_unref(worker->io);
	sd_event_source_disable_unref(worker->idle);
	if (worker->child)
		sd_event_source_send_child_signal(worker->child, SIGKILL, NULL, 0);
	sd_event_source_unref(worker->child);
	close_if_open(&worker->control);
	close_if_open(&worker->target_pidfd);
	identity_deinit(&worker->identity);
	free(worker);
}

void worker_hold(struct worker *worker)
{
	worker->uses++;
	sd_event_source_set_enabled(worker->idle, SD_EVENT_OFF);
}

void worker_release(struct worker *worker)
{
	if (--worker->uses)
		return;
	sd_event_source_set_time_relative(worker->idle, IDLE_US);
	sd_event_source_set_enabled(worker->idle, SD_EVENT_ONESHOT);
}

static int on_idle(sd_event_source *source, uint64_t now_us, void *worker)
{
	worker_destroy(worker);
	return 0;
}

static int on_message(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct worker *worker = context;
	AUTO_JSON struct json_object *message = control_receive(fd, MSG_DONTWAIT, NULL);
	if (json_member(message, "call")) {
		orders_take_news(worker, message);
	} else if (message) {
		streams_take_news(worker, message);
	} else if (errno != EAGAIN) {
		struct hub *hub = worker->hub;
		orders_abandon(worker);
		streams_abandon(worker);
		worker_destroy(worker);
		streams_restore(hub);
	}
	return 0;
}

static int on_child_exit(sd_event_source *source, const siginfo_t *info, void *unused)
{
	sd_event_source_set_floating(source, false);
	return 0;
}

// A fresh program has nothing of the hub's in its memory, and an environment that sends libdw
// nowhere.
static int spawn(int control, int target_pidfd, pid_t *ret)
{
	static const char *const passed_on[] = { "ASAN_OPTIONS=", "UBSAN_OPTIONS=",
						 "LATEATTACH_DEBUG_BPF=" };
	char *environment[ARRAY_SIZE(passed_on) + 1] = { 0 }, **slot = environment;
	FOR_EACH (prefix, passed_on, ARRAY_SIZE(passed_on)) {
		char **each = environ;
		while (*each && strncmp(*each, *prefix, strlen(*prefix)) != 0)
			each++;
		if (*each)
			*slot++ = *each;
	}
	AUTO_CLOSE int high_control = fcntl(control, F_DUPFD_CLOEXEC, TARGET_FD + 1);
	AUTO_CLOSE int high_target = fcntl(target_pidfd, F_DUPFD_CLOEXEC, TARGET_FD + 1);
	if (high_control < 0 || high_target < 0)
		return errno;
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0);
	posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, high_control, CONTROL_FD);
	posix_spawn_file_actions_adddup2(&actions, high_target, TARGET_FD);
	posix_spawn_file_actions_addchdir_np(&actions, "/");
	posix_spawnattr_t attributes;
	sigset_t none;
	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);
	int error = posix_spawn(ret, own_program(), &actions, &attributes,
				(char *[]){ "lateattachd", "--worker", NULL }, environment);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return error;
}

// Returns 0 or an errno value.
static int start(struct worker *worker)
{
	sd_event *event = worker->hub->event;
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return errno;
	worker->control = ends[0];
	AUTO_CLOSE int theirs = ends[1];
	AUTO_JSON struct json_object *first = json_object_new_object();
	json_add(first, "identity", identity_to_json(&worker->identity));
	json_add(first, "target", json_int(worker->target));
	pid_t pid = 0;
	int error = control_send(worker->control, first, -1, MSG_DONTWAIT)
			    ? spawn(theirs, worker->target_pidfd, &pid)
			    : errno;
	if (!error)
		error = -sd_event_add_child(event, &worker->child, pid, WEXITED, on_child_exit,
					    NULL);
	if (!error)
		sd_event_source_set_floating(worker->child, true);
	if (!error)
		error = -sd_event_add_io(event, &worker->io, worker->control, EPOLLIN, on_message,
					 worker);
	// What a worker has said comes before whatever its client asks next.
	if (!error)
		error = -sd_event_source_set_priority(worker->io, SD_EVENT_PRIORITY_NORMAL - 1);
	if (!error)
		error = -sd_event_add_time_relative(event, &worker->idle, CLOCK_MONOTONIC, IDLE_US,
						    0, on_idle, worker);
	return error;
}

// An idle one makes way. A client can have its last reply, and ask again, before we hear that the
// worker is done. So one that is finishing does not count, up to as many again as the quota.
static bool has_room(struct hub *hub, const struct identity *identity)
{
	size_t count = 0, working = 0;
	struct worker *worker, *idle = NULL;
	LIST_FOREACH (worker, &hub->workers, link) {
		if (worker->identity.for_rule || worker->identity.uids[1] != identity->uids[1])
			continue;
		count++;
		working += worker->uses > worker->finishing;
		idle = worker->uses ? idle : worker;
	}
	if (identity->for_rule || count < hub->quotas.targets)
		return true;
	if (working >= hub->quotas.targets)
		return false;
	if (idle)
		worker_destroy(idle);
	return idle || count / 2 < hub->quotas.targets;
}

static struct worker *find(const struct hub *hub, const struct identity *identity, pid_t target)
{
	struct worker *worker;
	LIST_FOREACH (worker, &hub->workers, link)
		if (worker->target == target && identity_is_same(&worker->identity, identity) &&
		    !peer_has_exited(worker->target_pidfd))
			return worker;
	return NULL;
}

static struct json_object *cannot_start(int error)
{
	return reply_failure(
		LATT_ERROR_SYSTEM,
		"the daemon cannot start a worker (%s); try again, or raise its limits",
		strerror(error));
}

struct json_object *workers_get(struct hub *hub, const struct identity *identity, pid_t pid,
				struct worker **ret)
{
	*ret = find(hub, identity, pid);
	AUTO_FREE char *status = *ret ? NULL : identity_read_status(pid);
	if (!*ret && !status && errno != ENOENT && errno != ESRCH)
		return cannot_start(errno);
	pid_t target = status ? (pid_t)file_field_number(status, "Tgid", 10, pid) : 0;
	if (*ret || (*ret = find(hub, identity, target)))
		return NULL;
	AUTO_CLOSE int pidfd = target ? (int)syscall(SYS_pidfd_open, target, 0) : -1;
	if (pidfd < 0 && (!target || errno == ESRCH || errno == EINVAL))
		return reply_failure(LATT_ERROR_NO_PROCESS,
				     "there is no process %d; look up its id with ps", pid);
	if (!has_room(hub, identity))
		return reply_named_failure(
			SERVICE_OVER_QUOTA,
			"you are working on %zu processes, which is the limit; end some "
			"attachments or watches",
			hub->quotas.targets);
	struct worker *worker = malloc(sizeof(*worker));
	if (!worker)
		return reply_failure(LATT_ERROR_SYSTEM, "out of memory");
	*worker = (struct worker){
		.hub = hub, .target = target, .target_pidfd = take_fd(&pidfd), .control = -1
	};
	LIST_INSERT_HEAD(&hub->workers, worker, link);
	int error = identity_copy(identity, &worker->identity) ? start(worker) : ENOMEM;
	if (!error) {
		*ret = worker;
		return NULL;
	}
	worker_destroy(worker);
	return cannot_start(error);
}
