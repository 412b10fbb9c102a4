// The broker's process: a thread for each watch, which answers its requests and holds its probes.
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>

#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/base/thread.h"
#include "libattach/broker/broker.h"
#include "libattach/broker/message.h"
#include "libattach/broker/warden.h"

// Each holds a ring, and runs at every fork, exec and exit on the machine.
#define MAX_WATCHES 4

// The watcher gets no link to a program, which could outlive the tracepoints that guard it.
struct lease {
	struct lease *next;
	int pipe; // The watcher has the other end.
	struct descriptors probes;
};

struct line {
	int socket, epoll;
	struct broker_request beginning;
	struct warden warden;
	struct lease *leases;
	struct closer closer;
};

static struct charge charge;
static _Atomic int line_count;

// Takes the error, if there is one. The descriptors then do not go.
static bool send_reply(int socket, struct broker_reply *reply, struct latt_error *error,
		       const int *fds, size_t fd_count)
{
	if (error) {
		reply->error = latt_error_code(error);
		snprintf(reply->message, sizeof(reply->message), "%s", latt_error_message(error));
		latt_error_destroy(error);
		fd_count = 0;
	}
	return message_send(socket, reply, sizeof(*reply), fds, fd_count);
}

static bool wake_on(const struct line *line, int fd, struct lease *lease)
{
	struct epoll_event event = { EPOLLIN, { .ptr = lease } };
	return epoll_ctl(line->epoll, EPOLL_CTL_ADD, fd, &event) == 0;
}

// Takes the probes, unless it fails.
static struct latt_error *lend(struct line *line, struct descriptors *probes, int *handle_ret)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_from_errno(errno, "the broker cannot hold more probes");
	*handle_ret = ends[0];
	struct lease *lease = malloc(sizeof(*lease));
	if (!lease || !wake_on(line, ends[1], lease)) {
		free(lease);
		close(ends[1]);
		return error_no_memory();
	}
	*lease = (struct lease){ line->leases, ends[1], *probes };
	line->leases = lease;
	*probes = (struct descriptors){ 0 };
	return NULL;
}

static void end_lease(struct line *line, struct lease *lease)
{
	for (struct lease **link = &line->leases; *link; link = &(*link)->next) {
		if (*link == lease) {
			*link = lease->next;
			break;
		}
	}
	epoll_ctl(line->epoll, EPOLL_CTL_DEL, lease->pipe, NULL);
	close(lease->pipe);
	closer_take(&line->closer, &lease->probes);
	free(lease);
}

static bool answer_arm(struct line *line, const struct broker_request *request)
{
	struct sites sites = { .fd = -1 };
	struct descriptors probes = { 0 };
	AUTO_CLOSE int handle = -1;
	struct latt_error *error = warden_arm(&line->warden, request->pid, request->r_brk,
					      request->which, &sites, &probes);
	if (!error)
		error = lend(line, &probes, &handle);
	closer_take(&line->closer, &probes);
	struct broker_reply reply = { .site_count = sites.count };
	memcpy(reply.distances, sites.distances, sizeof(reply.distances));
	sites_deinit(&sites);
	return send_reply(line->socket, &reply, error, &handle, 1);
}

// Returns false when the watch is over.
static bool answer(struct line *line)
{
	struct broker_request request;
	if (!message_receive(line->socket, &request, sizeof(request), NULL, 0))
		return false;
	if (request.verb == BROKER_ARM)
		return answer_arm(line, &request);
	if (request.verb != BROKER_TABLE)
		return false;
	struct broker_reply reply = { .value = request.value };
	reply.error = warden_use_table(&line->warden, request.which, request.pid, &reply.value);
	return send_reply(line->socket, &reply, NULL, NULL, 0);
}

static bool begin(struct line *line)
{
	struct latt_error *error = warden_init(&line->warden, &charge, line->beginning.which,
					       line->beginning.follows_children);
	bool begun = !error;
	const int maps[] = { line->warden.programs.ring, line->warden.programs.control };
	return send_reply(line->socket, &(struct broker_reply){ 0 }, error, maps, 2) && begun;
}

static void serve_watch(struct line *line)
{
	line->epoll = epoll_create1(EPOLL_CLOEXEC);
	for (bool open = wake_on(line, line->socket, NULL) && begin(line); open;) {
		struct epoll_event event;
		if (epoll_wait(line->epoll, &event, 1, -1) < 0)
			open = errno == EINTR;
		else if (event.data.ptr)
			end_lease(line, event.data.ptr);
		else
			open = answer(line);
	}
	while (line->leases)
		end_lease(line, line->leases);
	closer_deinit(&line->closer);
	warden_deinit(&line->warden);
	close_if_open(&line->epoll);
}

static void serve_registers(int socket)
{
	struct task_iterator iterator = { 0 };
	struct latt_error *error = warden_init_iterator(&charge, &iterator);
	bool open = !error;
	send_reply(socket, &(struct broker_reply){ 0 }, error, NULL, 0);
	struct broker_request request;
	while (open && message_receive(socket, &request, sizeof(request), NULL, 0) &&
	       request.verb == BROKER_REGISTERS) {
		struct broker_reply reply = { 0 };
		reply.error =
			warden_read_registers(&charge, &iterator, request.pid, &reply.registers);
		open = send_reply(socket, &reply, NULL, NULL, 0);
	}
	task_iterator_deinit(&iterator);
}

static void *serve_line(void *context)
{
	struct line *line = context;
	if (line->beginning.verb == BROKER_BEGIN_REGISTERS)
		serve_registers(line->socket);
	else
		serve_watch(line);
	line_count--;
	close(line->socket);
	free(line);
	return NULL;
}

// Takes `socket`, unless it fails.
static struct latt_error *start_line(int socket, const struct broker_request *request)
{
	if (line_count >= MAX_WATCHES)
		return error_create(LATT_ERROR_BUSY,
				    "you have %d different watches of process %d in the kernel "
				    "already; end one",
				    MAX_WATCHES, charge.pid);
	struct line *line = malloc(sizeof(*line));
	if (!line)
		return error_no_memory();
	*line = (struct line){ socket, .beginning = *request };
	pthread_t thread;
	struct latt_error *error = thread_create(serve_line, line, &thread);
	if (error) {
		free(line);
		return error;
	}
	line_count++;
	pthread_detach(thread);
	return NULL;
}

void latt_broker_serve(int socket, int pidfd, uint64_t capabilities)
{
	char text[512] = "";
	file_read_at(AT_FDCWD, text, sizeof(text), "/proc/self/fdinfo/%d", pidfd);
	charge = (struct charge){ (pid_t)file_field_number(text, "Pid", 10, -1), pidfd,
				  capabilities };
	struct broker_request request;
	for (int line; message_receive(socket, &request, sizeof(request), &line, 1);) {
		struct latt_error *error = line < 0 ? NULL : start_line(line, &request);
		if (error) {
			send_reply(line, &(struct broker_reply){ 0 }, error, NULL, 0);
			close(line);
		}
	}
}
