#include "daemon/worker/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "daemon/broker/broker.h"
#include "daemon/control.h"
#include "daemon/credentials.h"
#include "daemon/service/reply.h"
#include "daemon/worker/call.h"
#include "daemon/worker/memory.h"
#include "proto/macros.h"

pthread_mutex_t worker_lock = PTHREAD_MUTEX_INITIALIZER;
pid_t worker_target;
bool worker_is_for_rule;

static _Noreturn void give_up(const char *what)
{
	fprintf(stderr, "lateattachd: a worker cannot %s: %s\n", what, strerror(errno));
	_exit(EXIT_FAILURE);
}

void *worker_allocate(size_t size)
{
	void *memory = calloc(1, size);
	if (!memory)
		give_up("allocate memory");
	return memory;
}

int worker_make_eventfd(void)
{
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (fd < 0)
		give_up("make an eventfd");
	return fd;
}

void worker_start_thread(void *(*start)(void *), void *argument)
{
	pthread_t thread;
	errno = pthread_create(&thread, NULL, start, argument);
	if (errno)
		give_up("start a thread");
	pthread_detach(thread);
}

void worker_tell_hub(struct json_object *message)
{
	if (!control_send(CONTROL_FD, message, -1, 0))
		_exit(EXIT_SUCCESS);
	json_object_put(message);
}

struct json_object *worker_check_rights(void)
{
	struct latt_process *process = NULL;
	struct latt_error *error = latt_process_open(worker_target, &process);
	latt_process_close(process);
	bool has_ended = poll(&(struct pollfd){ TARGET_FD, POLLIN, 0 }, 1, 0) > 0;
	if (error && !has_ended && latt_error_code(error) == LATT_ERROR_PERMISSION)
		return reply_from_error(error);
	latt_error_destroy(error);
	return NULL;
}

static void become_caller(void)
{
	AUTO_JSON struct json_object *first = control_receive(CONTROL_FD, 0, NULL);
	struct identity identity;
	if (!first)
		_exit(EXIT_SUCCESS);
	worker_target = (pid_t)json_member_int(first, "target");
	// A process may always look into itself.
	errno = EINVAL;
	if (worker_target == getpid() ||
	    !identity_from_json(json_member(first, "identity"), &identity))
		give_up("understand the hub");
	broker_start(&identity);
	if (!credentials_take(&identity))
		give_up("take its caller's credentials");
	worker_is_for_rule = identity.for_rule;
	identity_deinit(&identity);
}

static void take_orders(void)
{
	struct pollfd fds[] = { { CONTROL_FD, POLLIN }, { memory_init(), POLLIN } };
	if (fds[1].fd < 0)
		give_up("make a timer");
	for (;;) {
		if (poll(fds, ARRAY_SIZE(fds), -1) < 0)
			continue;
		if (fds[1].revents)
			memory_trim();
		if (!fds[0].revents)
			continue;
		int client;
		struct json_object *order = control_receive(CONTROL_FD, 0, &client);
		if (!order)
			return;
		call_begin(order, client);
	}
}

// When the hub goes we simply end: the target undoes what was half done, and finishes the tools
// that were not kept.
void worker_main(void)
{
	prctl(PR_SET_NAME, "lateattach-work");
	fcntl(CONTROL_FD, F_SETFD, FD_CLOEXEC);
	fcntl(TARGET_FD, F_SETFD, FD_CLOEXEC);
	signal(SIGPIPE, SIG_IGN);
	// What a terminal sends to all of us is for the hub.
	signal(SIGHUP, SIG_IGN);
	signal(SIGINT, SIG_IGN);
	become_caller();
	take_orders();
	_exit(EXIT_SUCCESS);
}
