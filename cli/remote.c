// Sending a command to a daemon, and reading its replies.
#include <poll.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "cli/call.h"
#include "cli/follow.h"
#include "cli/paths.h"
#include "cli/trace/fields.h"
#include "daemon/service/reply.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"
#include "proto/varlink.h"

#define MAX_REPLY ((size_t)1 << 30)
#define READ_SIZE 65536
// A stream's end can take two of the daemon's own waits, and it must be heard to say so.
#define WAITS_FOR_END 3

struct remote {
	struct stream stream;
	struct sockaddr_un address;
	struct varlink_inbox inbox;
	bool continues;
	struct json_object *event; // What `read` points into.
	struct read_event read;

	struct json_object *handle; // What End needs, to stop just our stream.
	int64_t patience_ms;
	bool stopped;
	int stopper;		 // The connection that carries our End.
	struct json_object *end; // The last reply or a failure; NULL until then.
};

// Returns false if the path is too long.
static bool find_address(const char *given, struct sockaddr_un *ret)
{
	*ret = (struct sockaddr_un){ AF_UNIX };
	char *path = ret->sun_path;
	const int size = sizeof(ret->sun_path);
	if (given)
		return snprintf(path, size, "%s", given) < size;
	const char *runtime = getenv("XDG_RUNTIME_DIR");
	if (!runtime || snprintf(path, size, "%s/" VARLINK_SOCKET, runtime) >= size ||
	    access(path, F_OK) < 0)
		snprintf(path, size, "/run/" VARLINK_SOCKET);
	return true;
}

// Returns the connection, or -1 with errno set. A daemon that refuses may hang up before it has
// read all, so it is for the reply to show whether the request arrived.
static int send_request(const struct sockaddr_un *address, const char *method,
			struct json_object *parameters, bool more)
{
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0 || connect(fd, address, sizeof(*address)) < 0)
		return -1;
	// json-c's printer leaves the bytes of a path as they are, where ours would escape them.
	AUTO_FREE char *text = NULL;
	int length = asprintf(
		&text, "{\"method\":\"" VARLINK_INTERFACE ".%s\",%s\"parameters\":%s}", method,
		more ? "\"more\":true," : "",
		json_object_to_json_string_ext(parameters, JSON_C_TO_STRING_NOSLASHESCAPE));
	if (length < 0)
		message_out_of_memory();
	for (ssize_t sent = 0, step = 0; sent <= length && step >= 0; sent += step)
		step = send(fd, text + sent, (size_t)(length + 1 - sent), MSG_NOSIGNAL);
	return take_fd(&fd);
}

// Returns the next reply, which is a failure if there can be none; or NULL if it has not come yet.
static struct json_object *receive(struct remote *remote, int flags)
{
	remote->continues = false;
	AUTO_JSON struct json_object *message = NULL;
	enum varlink_taken taken;
	while ((taken = varlink_inbox_take(&remote->inbox, &message)) == VARLINK_INCOMPLETE) {
		char bytes[READ_SIZE];
		ssize_t length = recv(remote->stream.fd, bytes, sizeof(bytes), flags);
		if (length < 0 && errno == EAGAIN)
			return NULL;
		if (length <= 0)
			return reply_failure(LATT_ERROR_SYSTEM,
					     "the daemon at %s hung up, so the work may be half "
					     "done; its journal may say why",
					     remote->address.sun_path);
		if (!varlink_inbox_add(&remote->inbox, bytes, (size_t)length))
			message_out_of_memory();
	}
	struct json_object *reply =
		taken == VARLINK_MESSAGE ? varlink_read_reply(message, &remote->continues) : NULL;
	if (!reply)
		return reply_failure(LATT_ERROR_SYSTEM,
				     "what answers at %s does not speak Varlink; check the path",
				     remote->address.sun_path);
	if (!service_failed(reply) || json_member(reply, "message"))
		return reply;
	AUTO_JSON struct json_object *bare = reply;
	return reply_failure(LATT_ERROR_UNSUPPORTED,
			     "the daemon at %s answered %s; check that it is a lateattachd of this "
			     "version",
			     remote->address.sun_path, json_member_text(bare, "error"));
}

static struct json_object *remote_next(struct stream *stream)
{
	struct remote *remote = (struct remote *)stream;
	while (!remote->end) {
		AUTO_JSON struct json_object *reply = receive(remote, MSG_DONTWAIT);
		struct json_object *event = json_member(reply, "event");
		struct json_object *end = json_member(reply, "end");
		if (!reply || (remote->continues && json_member_text(event, "event")))
			return json_object_get(event);
		if (!remote->continues)
			remote->end = json_object_get(end ? end : reply);
	}
	return NULL;
}

// What a newer daemon sends, and we cannot read, counts as lost.
static const struct latt_event *remote_next_event(struct stream *stream)
{
	struct remote *remote = (struct remote *)stream;
	struct latt_event *event = &remote->read.event;
	json_object_put(remote->event);
	remote->event = remote_next(stream);
	if (remote->event && (!fields_from_json(remote->event, &remote->read) || !event->kind))
		*event =
			(struct latt_event){ LATT_EVENT_LOST, .time_ns = LATT_UNKNOWN,
					     .seq = (uint64_t)json_member_int(remote->event, "seq"),
					     .pid = json_member_int(remote->event, "pid"),
					     .lost.count = 1 };
	return remote->event ? event : NULL;
}

// The daemon wants to see who is asking, so the second connection stays open until it has replied.
// If the stream has just ended by itself, that is all the same to us.
static void remote_stop(struct stream *stream)
{
	struct remote *remote = (struct remote *)stream;
	if (!remote->stopped && !remote->end)
		remote->stopper = send_request(&remote->address, "End", remote->handle, false);
	remote->stopped = true;
}

static bool remote_has_ended(const struct stream *stream)
{
	return ((const struct remote *)stream)->end;
}

static void remote_destroy(struct remote *remote)
{
	close_if_open(&remote->stream.fd);
	close_if_open(&remote->stopper);
	varlink_inbox_deinit(&remote->inbox);
	json_object_put(remote->handle);
	json_object_put(remote->event);
	free(remote);
}

static struct json_object *remote_close(struct stream *stream)
{
	struct remote *remote = (struct remote *)stream;
	remote_stop(stream);
	int64_t deadline_ms = stream_now_ms() + remote->patience_ms;
	for (int64_t left_ms; !remote->end && (left_ms = deadline_ms - stream_now_ms()) > 0;) {
		AUTO_JSON struct json_object *unread = remote_next(stream);
		if (!unread && !remote->end)
			poll(&(struct pollfd){ stream->fd, POLLIN }, 1,
			     (int)LESSER(left_ms, INT32_MAX));
	}
	struct json_object *end = remote->end;
	remote_destroy(remote);
	return end ? end
		   : reply_failure(LATT_ERROR_TIMEOUT,
				   "the daemon did not end the stream when asked, so we have hung "
				   "up and its last events are missing; see its journal");
}

static struct json_object *handle_of(struct json_object *reply)
{
	struct json_object *handle = json_object_new_object();
	json_add(handle, "id", json_object_get(json_member(reply, "id")));
	if (json_member(reply, "subscription"))
		json_add(handle, "subscription",
			 json_object_get(json_member(reply, "subscription")));
	return handle;
}

static struct json_object *unreachable(const struct remote *remote)
{
	return reply_failure(LATT_ERROR_SYSTEM,
			     "cannot reach a daemon at %s: %s; start lateattachd, or name its "
			     "socket with --socket",
			     remote->address.sun_path, strerror(errno));
}

static struct json_object *silent(const struct remote *remote)
{
	return reply_failure(LATT_ERROR_TIMEOUT,
			     "the daemon at %s does not answer; see its journal",
			     remote->address.sun_path);
}

// Work may take any time. But a verb that holds Ctrl-C back until it has begun must not do so for
// good. The signal is left pending. We must not wake meanwhile: a crew takes that for progress.
static struct json_object *await_reply(struct remote *remote)
{
	sigset_t interrupts = follow_interrupts();
	AUTO_CLOSE int signals = signalfd(-1, &interrupts, SFD_CLOEXEC);
	struct pollfd fds[] = { { remote->stream.fd, POLLIN }, { signals, POLLIN } };
	struct json_object *reply;
	for (int wait_ms = -1; !(reply = receive(remote, MSG_DONTWAIT));) {
		if (poll(fds, ARRAY_SIZE(fds), wait_ms) == 0)
			return silent(remote);
		if (fds[1].revents) {
			fds[1].fd = -1;
			wait_ms = (int)LESSER(remote->patience_ms, INT32_MAX);
		}
	}
	return reply;
}

static struct json_object *call(struct remote *remote, const struct command *command)
{
	const struct method *method = method_find(command->verb->method);
	AUTO_JSON struct json_object *request = NULL;
	if (!paths_make_absolute(method, command->request, &request))
		return reply_failure(LATT_ERROR_SYSTEM,
				     "cannot name the working directory: %s; give an absolute path",
				     strerror(errno));
	errno = ENAMETOOLONG;
	if (find_address(command->socket_path, &remote->address))
		remote->stream.fd = send_request(&remote->address, method->name, request,
						 method_streams_to_caller(method, request));
	if (remote->stream.fd < 0)
		return unreachable(remote);
	struct json_object *reply = await_reply(remote);
	paths_restore(method, command->request, reply);
	return reply;
}

struct json_object *remote_call(const struct command *command, struct stream **stream_ret)
{
	struct remote *remote = allocate(sizeof(*remote));
	*remote = (struct remote){ { -1, remote_next, remote_next_event, remote_stop,
				     remote_has_ended, remote_close },
				   .inbox.limit = MAX_REPLY,
				   .stopper = -1,
				   .patience_ms = WAITS_FOR_END * command_timeout_ms(command) };
	struct json_object *reply = call(remote, command);
	*stream_ret = remote->continues ? &remote->stream : NULL;
	if (*stream_ret)
		remote->handle = handle_of(reply);
	else
		remote_destroy(remote);
	return reply;
}

struct json_object *remote_greet(const struct command *command, char **path_ret)
{
	struct remote remote = { .stream.fd = -1, .inbox.limit = MAX_REPLY };
	find_address(command->socket_path, &remote.address);
	const char *path = remote.address.sun_path;
	if (!(*path_ret = strdup(path)))
		message_out_of_memory();
	AUTO_JSON struct json_object *nothing = json_object_new_object();
	AUTO_CLOSE int fd =
		access(path, F_OK) < 0 ? -1 : send_request(&remote.address, "List", nothing, false);
	if (fd < 0)
		return unreachable(&remote);
	int64_t timeout_ms = command_timeout_ms(command);
	const struct timeval patience = { timeout_ms / 1000, timeout_ms % 1000 * 1000 };
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	remote.stream.fd = fd;
	struct json_object *reply = receive(&remote, 0);
	varlink_inbox_deinit(&remote.inbox);
	return reply ?: silent(&remote);
}
