#include "cli/nodes/node.h"

#include <lateattach/lateattach.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "cli/nodes/child.h"
#include "cli/nodes/envelope.h"
#include "cli/nodes/task.h"
#include "cli/stream.h"
#include "cli/trace/format.h"
#include "libattach/base/scope.h"

#define OUR_PREFIX "lateattach: "
#define PARTING_MS 30000 // For tools to finish, when nobody waits for the results.

struct relay {
	const struct order *order;
	struct envelope_header header;
	struct buffer envelopes; // Yet to be written, from `written` on.
	size_t written;
	int64_t beat_due_ms;

	int input, signals;
	struct buffer heard;
	bool is_listening, is_stopping, is_alone;

	struct child worker;
	struct buffer results, messages; // The beginnings of lines.
};

static void send_bytes(struct relay *relay, const struct buffer *bytes)
{
	envelope_write(&relay->header, bytes->data ?: "", bytes->size, &relay->envelopes);
	if (bytes->failed || relay->envelopes.failed)
		message_out_of_memory();
}

// It takes the value.
static void say(struct relay *relay, const char *key, struct json_object *value)
{
	AUTO_JSON struct json_object *said = json_object_new_object();
	json_add(said, key, value);
	const char *text = json_object_to_json_string_ext(said, JSON_C_TO_STRING_PLAIN);
	send_bytes(relay, &(struct buffer){ (char *)text, strlen(text) + 1 });
}

static void say_hello(struct relay *relay)
{
	struct utsname system;
	struct stat processes = { 0 };
	uname(&system);
	stat("/proc/self/ns/pid", &processes);
	struct trace_clock clock = trace_clock_now();
	AUTO_FREE char *place =
		text_format("%s %s %lu", system.nodename, clock.boot_id, processes.st_ino);
	struct json_object *hello = json_object_new_object();
	json_add(hello, "version", json_text(latt_version()));
	json_add(hello, "host", json_text(task_host(relay->order)));
	json_add(hello, "place", json_text(place));
	json_add(hello, "boot_id", json_text(clock.boot_id));
	json_add(hello, "epoch_offset_ns", json_int(clock.epoch_offset_ns));
	say(relay, "hello", hello);
}

// Cuts the whole lines off the front of `text`, and returns them without their last newline; or
// NULL.
static char *take_lines(struct buffer *text, size_t fresh)
{
	const char *last = fresh ? memrchr(text->data + text->size - fresh, '\n', fresh) : NULL;
	if (!last)
		return NULL;
	char *lines = strndup(text->data, (size_t)(last - text->data));
	if (!lines)
		message_out_of_memory();
	text->size -= (size_t)(last + 1 - text->data);
	memmove(text->data, last + 1, text->size);
	return lines;
}

static void pass_results_on(struct relay *relay)
{
	AUTO_FREE char *lines =
		take_lines(&relay->results, child_read(&relay->worker.output, &relay->results));
	AUTO_BUFFER struct buffer bytes = { 0 };
	for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
		buffer_append(&bytes, "{\"result\":", strlen("{\"result\":"));
		buffer_append(&bytes, line, strlen(line));
		buffer_append(&bytes, "}", sizeof("}"));
	}
	if (lines)
		send_bytes(relay, &bytes);
}

static void pass_messages_on(struct relay *relay)
{
	AUTO_FREE char *lines =
		take_lines(&relay->messages, child_read(&relay->worker.errors, &relay->messages));
	for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
		bool is_ours = strncmp(line, OUR_PREFIX, strlen(OUR_PREFIX)) == 0;
		say(relay, "message", json_text(line + (is_ours ? strlen(OUR_PREFIX) : 0)));
	}
}

static void stop(struct relay *relay)
{
	if (!relay->is_stopping && relay->worker.pid)
		kill(relay->worker.pid, SIGINT);
	relay->is_stopping = true;
}

// An input that ends without a word was never the front's.
static void listen_to_front(struct relay *relay)
{
	AUTO_FREE char *lines = take_lines(&relay->heard, child_read(&relay->input, &relay->heard));
	if (lines && !relay->is_listening && strstr(lines, ORDER_GO)) {
		relay->is_listening = true;
		say(relay, "listening", json_object_new_boolean(true));
	}
	if (lines && strstr(lines, ORDER_STOP))
		stop(relay);
	if (relay->input < 0 && (relay->is_listening || !relay->order->is_own_launcher))
		relay->is_alone = true;
}

// Up to PIPE_BUF bytes stay together, even in a pipe that other nodes write to.
static void write_some(struct relay *relay)
{
	ssize_t size = write(STDOUT_FILENO, relay->envelopes.data + relay->written,
			     LESSER(relay->envelopes.size - relay->written, (size_t)PIPE_BUF));
	if (size < 0 && errno != EAGAIN && errno != EINTR)
		relay->is_alone = true;
	relay->written += (size_t)GREATER(size, 0);
	if (relay->written == relay->envelopes.size)
		relay->written = relay->envelopes.size = 0;
	relay->beat_due_ms = stream_now_ms() + relay->order->beat_ms;
}

// While envelopes are waiting we read no more, so a slow front slows the worker as a pager would.
static void wait_and_act(struct relay *relay)
{
	if (!relay->envelopes.size && stream_now_ms() >= relay->beat_due_ms)
		send_bytes(relay, &(struct buffer){ 0 });
	bool is_writing = relay->envelopes.size;
	struct pollfd fds[] = {
		{ STDOUT_FILENO, is_writing ? POLLOUT : 0 },
		{ relay->input, POLLIN },
		{ relay->signals, POLLIN },
		{ is_writing ? -1 : relay->worker.output, POLLIN },
		{ is_writing ? -1 : relay->worker.errors, POLLIN },
	};
	poll(fds, ARRAY_SIZE(fds),
	     is_writing ? -1 : (int)GREATER(relay->beat_due_ms - stream_now_ms(), 0));
	if (fds[0].revents && is_writing)
		write_some(relay);
	else if (fds[0].revents)
		relay->is_alone = true;
	if (fds[1].revents)
		listen_to_front(relay);
	struct signalfd_siginfo signal;
	if (fds[2].revents && read(relay->signals, &signal, sizeof(signal)) > 0)
		stop(relay);
	if (fds[3].revents)
		pass_results_on(relay);
	if (fds[4].revents)
		pass_messages_on(relay);
}

static int open_signals(void)
{
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGHUP);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC);
}

// Returns the worker's status.
static int supervise(struct relay *relay)
{
	while (!relay->order->is_own_launcher && !relay->is_listening && !relay->is_stopping &&
	       !relay->is_alone)
		wait_and_act(relay);
	if (relay->is_stopping || relay->is_alone)
		return STATUS_SIGNALLED + SIGINT;
	if (!child_fork(&relay->worker)) {
		close_if_open(&relay->signals);
		exit(task_do(relay->order));
	}
	while (!relay->is_alone && (relay->worker.output >= 0 || relay->worker.errors >= 0))
		wait_and_act(relay);
	if (relay->is_alone) {
		stop(relay);
		child_hang_up(&relay->worker);
	}
	return child_finish(&relay->worker, PARTING_MS);
}

// Open MPI gives its tasks a terminal for output, which cuts envelopes anywhere, and then mixes the
// pieces with other nodes'. For errors it gives a pipe.
static void prefer_a_pipe(void)
{
	struct stat errors;
	if (isatty(STDOUT_FILENO) && fstat(STDERR_FILENO, &errors) == 0 && S_ISFIFO(errors.st_mode))
		dup2(STDERR_FILENO, STDOUT_FILENO);
}

int node_run(const char *word)
{
	struct order order;
	bool is_understood = order_read(word, latt_version(), &order);
	if (is_understood && order.is_own_launcher)
		prefer_a_pipe();
	struct relay relay = { &order, .input = is_understood ? STDIN_FILENO : -1,
			       .signals = open_signals(), .worker = { 0, -1, -1, -1 } };
	if (getrandom(&relay.header.sender, sizeof(relay.header.sender), 0) < 0)
		relay.header.sender = (uint64_t)trace_clock_now().epoch_offset_ns + getpid();
	say_hello(&relay);
	say(&relay, "status", json_int(is_understood ? supervise(&relay) : EXIT_FAILED));
	while (relay.envelopes.size && !relay.is_alone)
		wait_and_act(&relay);
	struct buffer *buffers[] = { &relay.envelopes, &relay.heard, &relay.results,
				     &relay.messages };
	FOR_EACH (buffer, buffers, ARRAY_SIZE(buffers))
		buffer_deinit(*buffer);
	order_deinit(&order);
	return EXIT_DONE;
}
