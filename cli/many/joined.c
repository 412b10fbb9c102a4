#include "cli/many/joined.h"

#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "cli/many/errand.h"
#include "cli/many/gather.h"
#include "cli/many/targets.h"
#include "cli/progress.h"
#include "daemon/service/reply.h"
#include "libattach/base/scope.h"

#define TURN_EVENTS 256
#define STRAGGLER_MS 1000
#define TICK_NS (100 * NS_PER_MS)

struct member {
	struct json_object *target;
	struct stream *stream;	 // NULL while the crew has it, and after its end.
	struct json_object *end; // Its last reply, or a failure.
	bool has_begun, was_stopped;
	bool is_late;
	int64_t heard_ms; // Once it was stopped: when it last showed life. 0 if it just has.
};

struct joined {
	struct stream stream;
	const struct command *command;
	struct crew *crew;
	int timer;
	size_t count, begun, ended;
	struct member *members;
	size_t turn, taken; // Whose turn it is, and how many events it has had.
	size_t tried;	    // How many have had none, in a row.
	uint64_t seq;
	struct latt_event event;
	bool is_stopping, is_closing;
	bool is_quiet; // We have yet to see whether the request itself is wrong.
};

static void wake_on(const struct joined *joined, int fd)
{
	if (epoll_ctl(joined->stream.fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN }) < 0)
		message_out_of_memory();
}

static void wake_soon(const struct joined *joined)
{
	timerfd_settime(joined->timer, 0, &(struct itimerspec){ .it_value.tv_nsec = TICK_NS },
			NULL);
}

static void hand_over(struct joined *joined, struct member *member, enum errand_kind kind)
{
	epoll_ctl(joined->stream.fd, EPOLL_CTL_DEL, member->stream->fd, NULL);
	member->was_stopped |= kind == ERRAND_STOP;
	errand_end(joined->crew, kind, member->stream, member);
	member->stream = NULL;
}

// A tree's short-lived processes come and go all the time.
static bool is_no_news(const struct member *member)
{
	return json_member_int(json_member(member->target, "result"), "descendant") &&
	       !member->has_begun && reply_failed_with(member->end, LATT_ERROR_NO_PROCESS);
}

static void tell_end(const struct joined *joined, const struct member *member)
{
	const char *ending = json_member_text(member->end, "ended_by") ?: "";
	AUTO_FREE char *who = targets_describe(member->target, false);
	if (is_no_news(member))
		return;
	progress_clear();
	if (service_failed(member->end))
		message("%s: %s", who, json_member_text(member->end, "message"));
	else if (json_member_int(json_member(member->target, "result"), "descendant"))
		return;
	else if (strcmp(ending, "exit") == 0)
		message("%s exited", who);
	else if (strcmp(ending, "exec") == 0 && !json_member(joined->command->request, "follow"))
		message("%s ran another program, which we do not follow", who);
	else if (!member->was_stopped && !joined->is_closing && !joined->is_stopping &&
		 stream_was_cut(joined->command, member->end))
		message("%s: " STREAM_CUT, who);
}

static void take_result(struct joined *joined, const struct crew_result *result)
{
	struct member *member = result->tag;
	AUTO_JSON struct json_object *reply = errand_finish(result, &member->stream);
	if (member->stream) {
		joined->begun += !member->has_begun;
		member->has_begun = true;
		joined->tried = 0;
		wake_on(joined, member->stream->fd);
		if (joined->is_closing)
			hand_over(joined, member, ERRAND_CLOSE);
		else if (joined->is_stopping && !member->was_stopped)
			hand_over(joined, member, ERRAND_STOP);
		return;
	}
	member->end =
		member->is_late && !service_failed(reply)
			? reply_failure(LATT_ERROR_TIMEOUT,
					"its tools were too slow to finish, so their last events "
					"are missing; raise --timeout")
			: json_object_get(reply);
	joined->ended++;
	if (!joined->is_quiet)
		tell_end(joined, member);
}

static void take_results(struct joined *joined)
{
	for (struct crew_result result; crew_next(joined->crew, &result);)
		take_result(joined, &result);
}

// It has no event just now.
static void review(struct joined *joined, struct member *member)
{
	if (member->stream->has_ended(member->stream)) {
		hand_over(joined, member, ERRAND_CLOSE);
	} else if (member->was_stopped) {
		int64_t now_ms = stream_now_ms();
		member->heard_ms = member->heard_ms ?: now_ms;
		member->is_late = now_ms - member->heard_ms >= command_timeout_ms(joined->command);
		if (member->is_late)
			hand_over(joined, member, ERRAND_CLOSE);
	}
}

static void pass_turn(struct joined *joined)
{
	joined->taken = 0;
	joined->turn = (joined->turn + 1) % joined->count;
	if (joined->turn)
		return;
	if (joined->is_stopping)
		wake_soon(joined);
	if (!crew_is_idle(joined->crew))
		take_results(joined);
}

static void *next_of(struct joined *joined, bool as_json)
{
	if (joined->taken == TURN_EVENTS)
		pass_turn(joined);
	// A stream that the crew brings back may hold events that its descriptor does not show.
	for (joined->tried = 0; joined->tried++ < joined->count; pass_turn(joined)) {
		struct member *member = &joined->members[joined->turn];
		struct stream *stream = member->stream;
		if (!stream)
			continue;
		void *event =
			as_json ? (void *)stream->next(stream) : (void *)stream->next_event(stream);
		if (event) {
			joined->taken++;
			member->heard_ms = 0;
			return event;
		}
		review(joined, member);
	}
	return NULL;
}

static struct json_object *joined_next(struct stream *stream)
{
	struct joined *joined = (struct joined *)stream;
	struct json_object *event = next_of(joined, true);
	if (event)
		json_object_set_uint64(json_member(event, "seq"), ++joined->seq);
	return event;
}

static const struct latt_event *joined_next_event(struct stream *stream)
{
	struct joined *joined = (struct joined *)stream;
	const struct latt_event *event = next_of(joined, false);
	if (!event)
		return NULL;
	joined->event = *event;
	joined->event.seq = ++joined->seq;
	return &joined->event;
}

static void joined_stop(struct stream *stream)
{
	struct joined *joined = (struct joined *)stream;
	joined->is_stopping = true;
	wake_soon(joined);
	FOR_EACH (member, joined->members, joined->count)
		if (member->stream && !member->was_stopped)
			hand_over(joined, member, ERRAND_STOP);
	take_results(joined);
}

static bool joined_has_ended(const struct stream *stream)
{
	const struct joined *joined = (const struct joined *)stream;
	return joined->ended == joined->count;
}

static struct json_object *joined_close(struct stream *stream)
{
	struct joined *joined = (struct joined *)stream;
	joined->is_closing = true;
	FOR_EACH (member, joined->members, joined->count)
		if (member->stream)
			hand_over(joined, member, ERRAND_CLOSE);
	for (struct crew_result result; crew_wait(joined->crew, &result);)
		take_result(joined, &result);
	struct json_object *all = gather_create();
	FOR_EACH (member, joined->members, joined->count) {
		if (!is_no_news(member))
			gather_add(all, member->target, member->end);
		json_object_put(member->target);
		json_object_put(member->end);
	}
	if (joined->command->is_on_node)
		command_tell_front(all);
	crew_destroy(joined->crew);
	close(joined->timer);
	close(joined->stream.fd);
	free(joined->members);
	free(joined);
	return all;
}

static void wait_for_most(struct joined *joined)
{
	size_t answered = 0;
	for (int64_t last_ms = 0; !crew_is_idle(joined->crew);) {
		poll(&(struct pollfd){ crew_fd(joined->crew), POLLIN }, 1, -1);
		take_results(joined);
		if (joined->begun + joined->ended > answered)
			last_ms = stream_now_ms();
		answered = joined->begun + joined->ended;
		if (joined->begun && stream_now_ms() - last_ms >= STRAGGLER_MS)
			return;
	}
}

static enum exit_status tell_beginning(const struct joined *joined)
{
	size_t blaming = 0, told = 0;
	FOR_EACH (member, joined->members, joined->count)
		blaming += reply_failed_with(member->end, LATT_ERROR_INVALID);
	if (blaming == joined->count)
		return message_failure(joined->members->end);
	FOR_EACH (member, joined->members, joined->count) {
		if (member->end)
			tell_end(joined, member);
		told += member->end && !is_no_news(member);
	}
	if (joined->begun)
		return EXIT_DONE;
	return told ? EXIT_FAILED : FAIL(EXIT_FAILED, "those processes have ended; choose others");
}

enum exit_status joined_begin(const struct command *command, struct json_object *targets,
			      struct stream **ret)
{
	struct joined *joined = allocate(sizeof(*joined));
	*joined = (struct joined){
		{ epoll_create1(EPOLL_CLOEXEC), joined_next, joined_next_event, joined_stop,
		  joined_has_ended, joined_close },
		command,
		errand_hire_crew(command),
		timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
		json_count(targets),
		.members = allocate((json_count(targets) + 1) * sizeof(struct member)),
		.is_quiet = true,
	};
	wake_on(joined, joined->timer);
	wake_on(joined, crew_fd(joined->crew));
	FOR_EACH_JSON (target, targets) {
		struct member *member = &joined->members[target_index];
		member->target = json_object_get(target);
		errand_ask(joined->crew, ERRAND_BEGIN, command, target, member);
	}
	wait_for_most(joined);
	joined->is_quiet = false;
	enum exit_status status = tell_beginning(joined);
	if (status) {
		json_object_put(joined_close(&joined->stream));
		return status;
	}
	if (command->is_on_node) {
		AUTO_JSON struct json_object *news = json_object_new_object();
		json_add(news, "begun", json_object_new_boolean(true));
		command_tell_front(news);
	}
	*ret = &joined->stream;
	return EXIT_DONE;
}
