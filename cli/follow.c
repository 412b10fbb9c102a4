#include "cli/follow.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/launch.h"
#include "cli/many/gather.h"
#include "cli/trace/format.h"
#include "cli/views/views.h"
#include "daemon/service/service.h"
#include "proto/macros.h"

// Little enough to be formatted in a few milliseconds, so signals and the clock are not kept
// waiting.
#define BATCH_SIZE 65536
#define BATCH_EVENTS 4096 // Likewise, for a binary format.
#define LOSS_SIZE 96
#define NEVER INT64_MAX

// We never block in write(): a reader that has stalled must not keep the tools in past -d or
// Ctrl-C.
struct follower {
	struct stream *stream;
	const struct command *command;
	int signals, output;
	size_t write_limit;

	struct trace_writer *writer; // For a binary format, whose plain files cannot stall.
	struct json_object *header;  // For the first event in a file of JSON.
	FILE *batch;		     // Events as text.
	char *text;
	size_t size, written;
	struct json_object
		*summary;     // What the `calls` tool has said at its end, for the text view.
	bool drained;	      // The last batch took every event that there was.
	int64_t events, lost; // So far. A target that fails tells no count of its own.

	int64_t patience_ms;
	int64_t deadline_ms; // First for stopping; then, for the next sign of progress.
	bool route_told;
	bool stopping, interrupted;
	int write_error;
};

static bool has_text(const struct follower *follower)
{
	return follower->written < follower->size;
}

static void mention_route(struct follower *follower, struct json_object *event)
{
	if (follower->route_told || !json_member(event, "route"))
		return;
	follower->route_told = true;
	message("watching process %ld via %s", json_member_int(event, "pid"),
		json_member_text(event, "route"));
	FOR_EACH_JSON (gap, json_member(event, "incomplete"))
		message("%s", json_member_text(gap, "reason"));
}

static bool is_kind(struct json_object *event, const char *kind)
{
	return strcmp(json_member_text(event, "event"), kind) == 0;
}

static bool keep_summary(struct follower *follower, struct json_object *event, bool with_pid)
{
	const char *tool = json_member_text(event, "tool"), *name = json_member_text(event, "name");
	struct json_object *row = json_member(event, "fields");
	if (!tool || !name || !row || strcmp(tool, "calls") != 0 || strcmp(name, "summary") != 0)
		return false;
	if (with_pid)
		json_object_object_add(row, "pid", json_object_get(json_member(event, "pid")));
	if (!follower->summary)
		follower->summary = json_object_new_array();
	json_object_array_add(follower->summary, json_object_get(row));
	return true;
}

static bool may_have_several_processes(const struct command *command)
{
	return command->many || command->given & (OPTION_TREE | OPTION_FOLLOW);
}

// A log of our own has no tool.
static void tell_log(const struct command *command, struct json_object *event)
{
	const char *host = json_member_text(event, "host"), *tool = json_member_text(event, "tool");
	char process[32] = "";
	if (may_have_several_processes(command))
		snprintf(process, sizeof(process), "process %ld: ", json_member_int(event, "pid"));
	message("%s%s%s%s%s%s", host ?: "", host ? ": " : "", process, tool ?: "", tool ? ": " : "",
		json_member_text(event, "message"));
}

// Returns whether the event was a tool's log that we have told the user of: among a trace's many
// events it would be missed.
static bool mention(struct follower *follower, struct json_object *event)
{
	if (follower->command->is_on_node)
		return false;
	mention_route(follower, event);
	if (!(follower->writer || follower->command->verb->tells_logs) || !is_kind(event, "log"))
		return false;
	tell_log(follower->command, event);
	return true;
}

static int64_t add_loss(int64_t sum, int64_t count)
{
	return count < 0 ? INT64_MAX : sum + LESSER(count, INT64_MAX - sum);
}

static void add_text(struct follower *follower, struct json_object *event)
{
	const struct command *command = follower->command;
	follower->events++;
	if (command->many && is_kind(event, "lost"))
		follower->lost = add_loss(follower->lost, json_member_int(event, "count"));
	bool is_shown = mention(follower, event) && !command->output_path;
	bool with_pid = may_have_several_processes(command);
	if (follower->header)
		json_object_object_add(event, "trace", follower->header);
	follower->header = NULL;
	if (command->json)
		json_print(event, follower->batch);
	else if (!is_shown && !keep_summary(follower, event, with_pid))
		view_event(follower->batch, event, with_pid);
}

static void fill_batch(struct follower *follower)
{
	rewind(follower->batch);
	follower->drained = false;
	while (!follower->drained && ftell(follower->batch) < BATCH_SIZE) {
		AUTO_JSON struct json_object *event = follower->stream->next(follower->stream);
		follower->drained = !event;
		if (event)
			add_text(follower, event);
	}
	if (follower->summary && follower->drained &&
	    follower->stream->has_ended(follower->stream)) {
		view_times(follower->batch, "call", follower->summary, SIZE_MAX);
		json_object_put(follower->summary);
		follower->summary = NULL;
	}
	if (fflush(follower->batch) != 0 || ferror(follower->batch))
		message_out_of_memory();
	follower->written = 0;
}

static void write_batch(struct follower *follower)
{
	struct trace_writer *writer = follower->writer;
	const struct latt_event *event = NULL;
	for (int i = 0;
	     i < BATCH_EVENTS && (event = follower->stream->next_event(follower->stream)); i++) {
		writer->add(writer, event);
		follower->events++;
		if (event->kind == LATT_EVENT_LOST)
			follower->lost = add_loss(follower->lost, event->lost.count);
		if (event->kind == LATT_EVENT_LOG || event->kind == LATT_EVENT_REPLAY_END) {
			AUTO_JSON struct json_object *object = json_from_event(event);
			mention(follower, object);
		}
	}
	follower->drained = !event;
	writer->flush(writer);
	follower->write_error = writer->error;
}

// A full disk may have taken a part of a line. In a pipe, that is not ours to take back.
static void drop_partial_line(const struct follower *follower)
{
	const char *last = memrchr(follower->text, '\n', follower->written);
	off_t partial = follower->text + follower->written - (last ? last + 1 : follower->text);
	off_t end = lseek(follower->output, 0, SEEK_CUR);
	if (follower->command->output_path && partial && end >= partial &&
	    ftruncate(follower->output, end - partial) < 0)
		message("the last line is not whole");
}

static void write_some(struct follower *follower)
{
	const char *text = follower->text + follower->written;
	size_t size = LESSER(follower->size - follower->written, follower->write_limit);
	// Whole lines, since a command that we have started may write there too.
	const char *last = memrchr(text, '\n', size);
	ssize_t length = write(follower->output, text, last ? (size_t)(last + 1 - text) : size);
	if (length < 0 && errno != EAGAIN && errno != EINTR) {
		follower->write_error = errno;
		drop_partial_line(follower);
	}
	if (length > 0)
		follower->written += (size_t)length;
	if (length > 0 && follower->stopping)
		follower->deadline_ms = stream_now_ms() + follower->patience_ms;
}

static void begin_stopping(struct follower *follower)
{
	if (!follower->stopping)
		follower->stream->stop(follower->stream);
	follower->stopping = true;
	follower->deadline_ms = stream_now_ms() + follower->patience_ms;
}

static void wait_and_act(struct follower *follower)
{
	bool writing = has_text(follower);
	struct pollfd fds[] = {
		{ follower->interrupted ? -1 : follower->signals, POLLIN },
		{ follower->output, writing ? POLLOUT : 0 },
		{ writing ? -1 : follower->stream->fd, POLLIN },
	};
	int64_t left_ms = GREATER(follower->deadline_ms - stream_now_ms(), 0);
	if (!writing && !follower->drained)
		left_ms = 0;
	poll(fds, ARRAY_SIZE(fds), (int)LESSER(left_ms, INT_MAX));
	if (fds[0].revents) {
		follower->interrupted = true;
		begin_stopping(follower);
	}
	if (fds[1].revents && writing)
		write_some(follower);
	else if (fds[1].revents)
		follower->write_error = EPIPE;
}

static bool is_finished(const struct follower *follower)
{
	return !has_text(follower) && follower->drained &&
	       follower->stream->has_ended(follower->stream);
}

// Returns false if it gave up on the tools' last events.
static bool pump(struct follower *follower)
{
	while (!follower->write_error && !is_finished(follower)) {
		if (follower->writer)
			write_batch(follower);
		else if (!has_text(follower))
			fill_batch(follower);
		if (follower->write_error || is_finished(follower))
			break;
		wait_and_act(follower);
		if (stream_now_ms() < follower->deadline_ms)
			continue;
		// A joined stream gives up on each of its slow targets by itself.
		if (follower->stopping && !has_text(follower) && !follower->command->many)
			return is_finished(follower);
		// A pager may take as long as it likes, unless the user has asked us to go.
		if (follower->interrupted && has_text(follower))
			follower->write_error = ETIMEDOUT;
		begin_stopping(follower);
	}
	return true;
}

sigset_t follow_interrupts(void)
{
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	// A blocked signal is queued even if it is ignored, as this one is under nohup.
	struct sigaction hang_up;
	if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN)
		sigaddset(&signals, SIGHUP);
	return signals;
}

int follow_open_interrupts(void)
{
	sigset_t signals = follow_interrupts();
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC);
}

static enum exit_status start(struct follower *follower, struct output *output)
{
	follower->signals =
		follower->command->launch ? launch_open_interrupts() : follow_open_interrupts();
	follower->batch = open_memstream(&follower->text, &follower->size);
	if (follower->signals < 0 || !follower->batch)
		return FAIL(EXIT_FAILED, "cannot wait for events: %s; raise our limits with ulimit",
			    strerror(errno));

	// All that poll() promises of a pipe is room for PIPE_BUF bytes.
	struct stat file;
	bool regular = fstat(follower->output, &file) == 0 && S_ISREG(file.st_mode);
	follower->write_limit = regular ? SIZE_MAX : PIPE_BUF;
	int64_t duration_ms = follower->command->duration_ms;
	follower->patience_ms = command_timeout_ms(follower->command);
	follower->deadline_ms = duration_ms ? stream_now_ms() + duration_ms : NEVER;
	enum exit_status status = output_begin(output);
	const struct trace_format *format = follower->command->trace_format;
	struct trace_clock clock = trace_clock_now();
	clock.start_ns = follower->command->start_ns; // The replay may be over by now.
	if (!status && format && format->is_binary)
		follower->writer = format->create(output, &clock);
	else if (follower->command->json && output->path)
		follower->header = trace_header(&clock);
	return status;
}

static const char *describe_loss(int64_t lost, char text[static LOSS_SIZE])
{
	snprintf(text, LOSS_SIZE, ", and %ld lost, so the results are inexact", lost);
	return lost ? text : "";
}

static void say_goodbye(struct json_object *end)
{
	static const struct {
		const char *ended_by, *before, *after;
	} endings[] = {
		{ "detach", "detached from process", "" },
		{ "stop", "stopped watching process", "" },
		{ "unsubscribe", "the daemon goes on following process", "" },
		{ "keep", "the tools stay in process", "" },
		{ "exit", "process", " exited" },
		{ "exec", "process", " ran another program, which ends the attachment" },
	};
	char loss[LOSS_SIZE];
	int64_t events = json_member_int(end, "events"), lost = json_member_int(end, "lost");
	FOR_EACH (ending, endings, ARRAY_SIZE(endings))
		if (strcmp(ending->ended_by, json_member_text(end, "ended_by")) == 0)
			message("%s %ld%s: %ld %s%s", ending->before, json_member_int(end, "pid"),
				ending->after, COUNTED(events, "event", "events"),
				describe_loss(lost, loss));
}

static enum exit_status say_goodbye_to_all(const struct follower *follower, struct json_object *all)
{
	const struct command *command = follower->command;
	struct json_object *targets = json_member(all, "targets");
	int64_t events = 0, lost = 0;
	FOR_EACH_JSON (target, targets) {
		struct json_object *end = json_member(target, "result");
		events += json_member_int(end, "events");
		lost = add_loss(lost, json_member_int(end, "lost"));
	}
	char loss[LOSS_SIZE];
	bool takes_children = json_member_int(command->request, "follow") ||
			      json_member_int(command->request, "tree");
	const char *children = takes_children ? " and any descendants" : "";
	const char *inexact = describe_loss(GREATER(lost, follower->lost), loss);
	if (json_count(json_member(all, "failed")) && follower->events > events)
		message("%ld %s: %ld of %ld %s%s, and %ld of those that failed%s",
			COUNTED(follower->events, "event", "events"), events,
			COUNTED(json_count(targets), "process", "processes"), children,
			follower->events - events, inexact);
	else
		message("%ld %s of %ld %s%s%s", COUNTED(events, "event", "events"),
			COUNTED(json_count(targets), "process", "processes"), children, inexact);
	return gather_status(all);
}

enum exit_status follow(struct stream *stream, const struct command *command, struct output *output)
{
	struct follower follower = { stream, command, .output = fileno(output->stream) };
	enum exit_status status = start(&follower, output);
	bool whole = !status && pump(&follower);
	AUTO_JSON struct json_object *end = stream->close(stream);
	if (follower.batch)
		fclose(follower.batch);
	free(follower.text);
	json_object_put(follower.summary);
	json_object_put(follower.header);
	if (follower.writer)
		follower.write_error = follower.writer->destroy(follower.writer);
	if (follower.signals >= 0)
		close(follower.signals);

	if (status)
		return status;
	if (follower.write_error)
		return output_failure(output, follower.write_error);
	if (service_failed(end))
		return message_failure(end);
	if (command->many)
		return command->is_on_node ? gather_status(end)
					   : say_goodbye_to_all(&follower, end);
	if (!whole)
		return FAIL(EXIT_FAILED, "the tools were too slow to finish, so their last events "
					 "are missing and the results inexact; raise --timeout");
	// The end of a command that we started is no news.
	if (!command->launch || json_member_int(end, "lost") ||
	    strcmp(json_member_text(end, "ended_by"), "exit") != 0)
		say_goodbye(end);
	if (command->launch && !(command->given & OPTION_FOLLOW) &&
	    strcmp(json_member_text(end, "ended_by"), "exec") == 0)
		message("--follow carries the tools through exec");
	return EXIT_DONE;
}
