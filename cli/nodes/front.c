#include "cli/nodes/front.h"

#include <lateattach/lateattach.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "cli/nodes/replies.h"
#include "cli/progress.h"
#include "libattach/base/scope.h"
#include "proto/hosts.h"
#include "proto/macros.h"

// Time is counted in the beats that we were there to notice. So a node is not blamed for the time
// that we spent suspended, or waiting for a pager.
#define BEATS_OF_PATIENCE 6
#define BEATS_TO_ACKNOWLEDGE 2
#define BEATS_TO_ECHO 2
#define BEATS_TO_FINISH (4 * BEATS_OF_PATIENCE)

struct front {
	struct launcher launcher; // Its `hosts` are ours, and lose those that we give up.
	int64_t patience_ms;
	char *order;
	struct child child;
	int events, timer;

	struct roster roster;
	struct buffer unread, errors;
	size_t taken;	    // Of `unread`.
	size_t heard;	    // How many nodes there were at the last beat.
	int64_t quiet;	    // Beats since that last grew.
	int64_t since_stop; // Likewise, once `is_stopping`.
	bool is_stopping, has_ended;
	bool was_cut; // We have given up on the launcher.
	bool has_explained;
	char *first_message; // Of any node.

	struct json_object *failed;
	size_t judged, refusals;
	bool is_partial;
};

static void tell(const struct front *front, const char *line)
{
	// A launcher need not take input. Which nodes it reaches, they tell us.
	if (write(front->child.input, line, strlen(line)) < 0)
		return;
}

static void launch(struct front *front)
{
	launcher_start(&front->launcher, front->order, &front->child);
	const int fds[] = { front->child.output, front->child.errors };
	FOR_EACH (fd, fds, ARRAY_SIZE(fds))
		epoll_ctl(front->events, EPOLL_CTL_ADD, *fd, &(struct epoll_event){ EPOLLIN });
	front->heard = front->taken = front->unread.size = 0;
	front->quiet = 0;
	front->has_ended = front->was_cut = front->has_explained = false;
}

static void read_errors(struct front *front)
{
	struct buffer *errors = &front->errors;
	child_read(&front->child.errors, errors);
	const char *line = errors->data, *end = errors->data + errors->size;
	for (const char *next; line != end && (next = memchr(line, '\n', (size_t)(end - line)));) {
		roster_add_noise(&front->roster, line, (size_t)(next - line));
		line = next + 1;
	}
	errors->size = LESSER((size_t)(end - line), (size_t)PIPE_BUF);
	if (errors->size)
		memmove(errors->data, line, errors->size);
}

static void add_failure(struct front *front, const char *host, const char *reason)
{
	struct json_object *failure = json_append_object(front->failed);
	json_add(failure, "pid", NULL);
	json_add(failure, "origin", origin_of_node(host, front->launcher.job));
	json_add(failure, "reason", json_text(reason));
}

// For a failure that only the launcher knows the cause of.
static void explain(struct front *front)
{
	progress_clear();
	FOR_EACH (line, front->roster.noise, front->has_explained ? 0 : ROSTER_KEPT_LINES)
		if (*line)
			message("the launcher says: %s", *line);
	front->has_explained = true;
}

static void release_echo(const struct front *front, struct node *node)
{
	if (node->echo_beats && node->status != EXIT_USAGE) {
		progress_clear();
		message("%s: %s", node->host, front->first_message);
	}
	node->echo_beats = 0;
}

// Wrong usage is the same on every node, and is told once. A node's status comes after its message,
// so a repetition of the first message is held back for a moment.
static void pass_message_on(struct front *front, struct node *node, const char *text)
{
	release_echo(front, node);
	if (front->first_message && strcmp(text, front->first_message) == 0) {
		node->echo_beats = BEATS_TO_ECHO;
		return;
	}
	front->first_message = front->first_message ?: text_format("%s", text);
	progress_clear();
	message("%s: %s", node->host, text);
}

static void judge(struct front *front, struct node *node)
{
	release_echo(front, node);
	if (node->is_judged || node->is_twin)
		return;
	node->is_judged = true;
	front->judged++;
	front->refusals += node->status == EXIT_USAGE;
	front->is_partial |= node->status == EXIT_SOME_FAILED;
	if (node->fault) {
		add_failure(front, node->host, node->fault);
	} else if (!node->is_done) {
		explain(front);
		add_failure(front, node->host, "it broke off before its reply was whole");
	} else if (node->status > STATUS_SIGNALLED && node->status < STATUS_SIGNALLED + NSIG) {
		AUTO_FREE char *reason =
			text_format("its lateattach was ended by a signal: %s",
				    strsignal((int)node->status - STATUS_SIGNALLED));
		add_failure(front, node->host, reason);
	} else if (!node->has_result) {
		add_failure(front, node->host, "the command failed there");
	}
}

static double patience_s(const struct front *front)
{
	return (double)front->patience_ms / 1000;
}

static void count_beat(struct front *front)
{
	struct roster *roster = &front->roster;
	front->quiet = front->heard == roster->count ? front->quiet + 1 : 0;
	front->heard = roster->count;
	front->since_stop += front->is_stopping;
	FOR_EACH (each, roster->nodes, roster->count) {
		struct node *node = *each;
		if (node->echo_beats == 1)
			release_echo(front, node);
		node->echo_beats -= node->echo_beats > 0;
		if (++node->silence > BEATS_OF_PATIENCE)
			roster_dismiss(
				roster, node,
				"it fell silent for %g s; look at the node, or raise --timeout",
				patience_s(front));
		else if (front->since_stop > BEATS_TO_FINISH)
			roster_dismiss(roster, node,
				       "it did not finish when asked to; raise --timeout");
		else if (front->since_stop >= BEATS_TO_ACKNOWLEDGE && !node->is_listening &&
			 !front->launcher.scheduler)
			roster_dismiss(
				roster, node,
				"it could not be asked to finish, since the launcher does not "
				"pass its input on; give -d");
		if (node->is_done)
			judge(front, node);
	}
	if (!roster->busy && front->quiet >= BEATS_OF_PATIENCE)
		front->has_ended = front->was_cut = true;
}

// A name may lack the node's domain.
static struct node *node_called(const struct roster *roster, const char *name)
{
	struct node *exact = roster_find(roster, name);
	FOR_EACH (node, roster->nodes, exact || !hosts_list_is_valid(name) ? 0 : roster->count)
		if ((*node)->host && hosts_contain(name, (*node)->host))
			return *node;
	return exact;
}

static bool all_have_answered(const struct front *front)
{
	struct json_object *hosts = front->launcher.hosts;
	if (!hosts || front->roster.count < json_count(hosts))
		return false;
	FOR_EACH_JSON (host, hosts)
		if (!node_called(&front->roster, json_object_get_string(host)))
			return false;
	return true;
}

// Called when all that has come has been dealt with.
static void take_stock(struct front *front)
{
	uint64_t beats;
	if (read(front->timer, &beats, sizeof(beats)) > 0)
		count_beat(front);
	if (front->child.output < 0 || (!front->roster.busy && all_have_answered(front)))
		front->has_ended = true;
}

struct json_object *front_next(struct front *front, struct node **node_ret)
{
	struct roster *roster = &front->roster;
	while (!front->has_ended) {
		AUTO_JSON struct json_object *said = roster_next(roster);
		struct json_object *result = json_member(said, "result");
		*node_ret = roster->speaker;
		if (json_object_is_type(result, json_type_object))
			return json_object_get(result);
		if (said) {
			pass_message_on(front, roster->speaker,
					json_member_text(said, "message") ?: "?");
		} else if (front->taken < front->unread.size) {
			front->taken += roster_add(roster, front->unread.data + front->taken,
						   front->unread.size - front->taken);
		} else {
			front->taken = front->unread.size = 0;
			read_errors(front);
			if (child_read(&front->child.output, &front->unread))
				continue;
			take_stock(front);
			break;
		}
	}
	return NULL;
}

struct json_object *front_wait(struct front *front, struct node **node_ret)
{
	struct json_object *result;
	while (!(result = front_next(front, node_ret)) && !front->has_ended)
		poll(&(struct pollfd){ front->events, POLLIN }, 1, -1);
	return result;
}

static void name_absentees(struct front *front)
{
	FOR_EACH_JSON (host, front->launcher.hosts) {
		if (node_called(&front->roster, json_object_get_string(host)))
			continue;
		AUTO_FREE char *reason =
			front->was_cut
				? text_format("it did not answer within %g s; look at the node, or "
					      "raise --timeout",
					      patience_s(front))
				: text_format(
					  "it did not answer; check that the launcher reaches it, "
					  "and that it has lateattach");
		explain(front);
		add_failure(front, json_object_get_string(host), reason);
	}
}

// Returns the launcher's status. It gets time to end by itself only if nothing can hold it up.
static int end_launcher(struct front *front, bool is_orderly)
{
	read_errors(front);
	return child_finish(&front->child, is_orderly ? front->patience_ms : 0);
}

static void wait_for_answers(struct front *front)
{
	while (!front->has_ended && !all_have_answered(front)) {
		struct node *node;
		poll(&(struct pollfd){ front->events, POLLIN }, 1, -1);
		for (struct json_object *early; (early = front_next(front, &node));) {
			front_reject(front, node, "it came before it was asked for");
			json_object_put(early);
		}
		if (front->quiet >= BEATS_OF_PATIENCE)
			front->has_ended = front->was_cut = true;
	}
}

// If srun cannot reach one node it kills the tasks on all the others, some seconds later. So none
// begins until all have answered, and if some do not we start afresh without them.
static void call_roll(struct front *front)
{
	for (;;) {
		wait_for_answers(front);
		if (all_have_answered(front))
			return;
		end_launcher(front, false);
		name_absentees(front);
		struct json_object *left = json_object_new_array();
		FOR_EACH_JSON (host, front->launcher.hosts) {
			struct node *node =
				node_called(&front->roster, json_object_get_string(host));
			if (node && node->is_done)
				judge(front, node);
			else if (node)
				json_object_array_add(left, json_object_get(host));
		}
		json_object_put(front->launcher.hosts);
		front->launcher.hosts = left;
		roster_deinit(&front->roster);
		if (!json_count(left))
			return;
		launch(front);
	}
}

struct front *front_open(const struct command *command, const struct launcher *launcher,
			 enum order_task task, struct json_object *detail)
{
	struct front *front = allocate(sizeof(*front));
	*front = (struct front){ *launcher,
				 launcher_patience_ms(command),
				 .events = epoll_create1(EPOLL_CLOEXEC),
				 .timer = timerfd_create(CLOCK_MONOTONIC,
							 TFD_CLOEXEC | TFD_NONBLOCK),
				 .roster.version = latt_version(),
				 .failed = json_object_new_array() };
	json_object_get(launcher->hosts);
	int beat_ms = (int)GREATER(front->patience_ms / BEATS_OF_PATIENCE, 1);
	const struct timespec beat = { beat_ms / 1000, beat_ms % 1000 * NS_PER_MS };
	if (timerfd_settime(front->timer, 0, &(struct itimerspec){ beat, beat }, NULL) < 0 ||
	    epoll_ctl(front->events, EPOLL_CTL_ADD, front->timer, &(struct epoll_event){ EPOLLIN }))
		exit(FAIL(EXIT_FAILED, "cannot wait for nodes: %s; raise our limits with ulimit",
			  strerror(errno)));
	AUTO_FREE char *directory = getcwd(NULL, 0);
	front->order = order_write(&(struct order){
		latt_version(), directory ?: "/", task,
		detail ? json_object_to_json_string_ext(detail, JSON_C_TO_STRING_PLAIN) : "",
		!launcher->scheduler, beat_ms, command->argc, command->argv });
	launch(front);
	if (launcher->scheduler)
		call_roll(front);
	if (front->child.pid)
		tell(front, ORDER_GO "\n");
	return front;
}

int front_fd(const struct front *front)
{
	return front->events;
}

void front_reject(struct front *front, struct node *node, const char *fault)
{
	roster_dismiss(&front->roster, node, "its reply is of no use: %s", fault);
}

void front_stop(struct front *front)
{
	if (!front->is_stopping && front->child.pid)
		tell(front, ORDER_STOP "\n");
	front->is_stopping = true;
}

bool front_has_ended(const struct front *front)
{
	return front->has_ended;
}

// Only the launcher can tell of a node that we do not know by name.
static void judge_launcher(struct front *front, int status)
{
	if (front->launcher.hosts || json_count(front->failed) ||
	    (!status && !front->was_cut && front->roster.count))
		return;
	AUTO_FREE char *reason =
		front->was_cut ? text_format("the launcher was silent for %g s", patience_s(front))
			       : text_format("the launcher ended with status %d", status);
	AUTO_FREE char *whole = text_format(
		front->roster.count ? "%s, so nodes may be missing; with --host they are named"
				    : "%s, and no node answered; check --launcher",
		reason);
	explain(front);
	add_failure(front, NULL, whole);
}

struct json_object *front_failures(const struct front *front)
{
	return front->failed;
}

enum exit_status front_close(struct front *front)
{
	struct roster *roster = &front->roster;
	if (front->child.pid) {
		bool is_orderly = !front->was_cut;
		FOR_EACH (node, roster->nodes, roster->count)
			is_orderly &= (*node)->is_done && !(*node)->fault;
		int own_status = end_launcher(front, is_orderly);
		name_absentees(front);
		FOR_EACH (node, roster->nodes, roster->count)
			judge(front, *node);
		judge_launcher(front, own_status);
	}
	enum exit_status status = front->refusals && front->refusals == front->judged ? EXIT_USAGE
				  : front->is_partial ? EXIT_SOME_FAILED
						      : EXIT_DONE;
	json_object_put(front->failed);
	close(front->events);
	close(front->timer);
	roster_deinit(roster);
	buffer_deinit(&front->unread);
	buffer_deinit(&front->errors);
	json_object_put(front->launcher.hosts);
	free(front->order);
	free(front->first_message);
	free(front);
	return status;
}
