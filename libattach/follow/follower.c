#include "libattach/follow/follower.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <sys/timerfd.h>

#include "libattach/attachment/attach.h"
#include "libattach/attachment/fate.h"
#include "libattach/base/clock.h"
#include "libattach/base/scope.h"
#include "libattach/follow/errand.h"

// So that one busy process keeps no other waiting.
#define SHARE 64
// For a child that has yet to run when its parent has gone. It may have been killed.
#define CHILD_PATIENCE_NS (2 * NS_PER_S)
#define LINGER_TICK_NS (2 * NS_PER_MS)

// One program in one process.
struct member {
	TAILQ_ENTRY(member) link;
	struct latt_process *process;
	bool owns_process;
	struct latt_attachment *attachment;
	uint64_t token, missed;
	size_t errands;
	struct latt_event last; // Its exec or exit, kept back until its errands have had their say.
	bool exec_is_told, exec_is_refused;
	int64_t ended_ns;
};

struct job {
	TAILQ_ENTRY(job) link;
	struct member *member;
	bool is_own_exec;
	struct errand errand;
};

// An event of the follower's own.
struct news {
	TAILQ_ENTRY(news) link;
	struct latt_event event;
	char text[];
};

struct follower {
	struct latt_attachment stream; // First. Its descriptor is an epoll.
	struct mission mission;
	int timer;
	TAILQ_HEAD(, member) members;
	TAILQ_HEAD(, job) jobs;
	TAILQ_HEAD(, news) news;
	size_t member_count, share;
	struct latt_error *error; // The first from closing a member.
	uint64_t seq;
	struct news *told;
	struct latt_event event;
};

static void tell(struct follower *follower, pid_t pid, struct latt_event event)
{
	const char *text = event.kind == LATT_EVENT_PROCESS_EXEC ? event.process_exec.exe
			   : event.kind == LATT_EVENT_LOG	 ? event.log.message
								 : NULL;
	struct news *news = malloc(sizeof(*news) + (text ? strlen(text) + 1 : 0));
	if (!news) {
		follower->error = follower->error ? follower->error : error_no_memory();
		return;
	}
	news->event = event;
	news->event.pid = pid;
	news->event.time_ns = event.time_ns ? event.time_ns : clock_now_ns();
	if (text)
		*(event.kind == LATT_EVENT_LOG ? &news->event.log.message
					       : &news->event.process_exec.exe) =
			memcpy(news->text, text, strlen(text) + 1);
	TAILQ_INSERT_TAIL(&follower->news, news, link);
}

// Takes the error.
static void tell_loss(struct follower *follower, pid_t pid, struct latt_error *error, int64_t count)
{
	error = error_wrap(error, "not followed");
	tell(follower, pid,
	     (struct latt_event){ LATT_EVENT_LOG, .log.message = latt_error_message(error) });
	tell(follower, pid, (struct latt_event){ LATT_EVENT_LOST, .lost.count = count });
	latt_error_destroy(error);
}

static bool poll_for(struct follower *follower, int fd)
{
	return epoll_ctl(follower->stream.fd, EPOLL_CTL_ADD, fd,
			 &(struct epoll_event){ EPOLLIN }) == 0;
}

// Takes the attachment, unless it fails.
static bool add_member(struct follower *follower, struct latt_process *process, bool owns_process,
		       struct latt_attachment *attachment)
{
	struct member *member = malloc(sizeof(*member));
	if (!member || !poll_for(follower, attachment->fd)) {
		free(member);
		return false;
	}
	*member = (struct member){ .process = process,
				   .owns_process = owns_process,
				   .attachment = attachment,
				   .token = attachment_token(attachment) };
	TAILQ_INSERT_TAIL(&follower->members, member, link);
	follower->member_count++;
	if (follower->mission.cancelled)
		latt_attachment_stop(attachment);
	return true;
}

static void remove_member(struct follower *follower, struct member *member)
{
	struct latt_error *error = latt_attachment_close(member->attachment);
	if (follower->error)
		latt_error_destroy(error);
	else
		follower->error = error;
	if (member->owns_process)
		latt_process_close(member->process);
	TAILQ_REMOVE(&follower->members, member, link);
	follower->member_count--;
	free(member);
}

static void start_job(struct follower *follower, struct member *member, struct notice *notice,
		      uint32_t word)
{
	struct job *job = calloc(1, sizeof(*job));
	if (!job ||
	    (notice && !atomic_compare_exchange_strong(&notice->word, &word,
						       notice_with_state(word, NOTICE_TAKEN)))) {
		free(job);
		return;
	}
	job->member = member;
	job->errand = (struct errand){ &follower->mission,
				       member->process->pid,
				       notice,
				       member->token,
				       word,
				       .origin_is_nested = member->process->nested };
	if (notice)
		memcpy(&job->errand.copy, notice, sizeof(*notice));
	job->is_own_exec = job->errand.copy.kind == NOTICE_EXEC &&
			   job->errand.copy.pid == member->process->inner_pid;
	member->errands++;
	TAILQ_INSERT_TAIL(&follower->jobs, job, link);
	errand_start(&job->errand);
}

// Returns whether a child has yet to post its notice.
static bool read_board(struct follower *follower, struct member *member)
{
	struct board *board = attachment_board(member->attachment);
	bool awaited = false;
	board->stalled = false;
	FOR_EACH (notice, board->notices, follower->mission.cancelled ? 0 : BOARD_PLACES) {
		uint32_t word = notice->word;
		awaited |= notice_state(word) == NOTICE_RESERVED;
		if (notice_state(word) == NOTICE_POSTED &&
		    member->errands < 2 * (size_t)BOARD_PLACES)
			start_job(follower, member, notice, word);
	}
	uint64_t missed = board->missed;
	if (missed > member->missed)
		tell_loss(follower, member->process->pid,
			  error_create(LATT_ERROR_TIMEOUT,
				       "a fork or exec went ahead while we were held up; read the "
				       "events sooner, or raise --timeout"),
			  (int64_t)LESSER(missed - member->missed, INT32_MAX));
	member->missed = missed;
	return awaited;
}

static void tell_results(struct follower *follower, struct job *job)
{
	struct errand *errand = &job->errand;
	struct member *member = job->member;
	pid_t origin = member->process->pid, pid = errand->pid ? errand->pid : origin;
	bool forked = errand->copy.kind == NOTICE_FORK || (errand->ran && pid != origin);
	if (forked)
		tell(follower, origin,
		     (struct latt_event){ LATT_EVENT_PROCESS_FORK, .time_ns = errand->copy.time_ns,
					  .process_fork.child = errand->pid ? pid : LATT_UNKNOWN });
	if (errand->exe)
		tell(follower, pid,
		     (struct latt_event){ LATT_EVENT_PROCESS_EXEC, .time_ns = errand->copy.time_ns,
					  .process_exec.exe = errand->exe });
	member->exec_is_told |= job->is_own_exec && errand->exe;
	member->exec_is_refused |= job->is_own_exec && errand->ran;

	if (errand->attachment && add_member(follower, errand->process, true, errand->attachment)) {
		errand->attachment = NULL;
		errand->process = NULL;
		return;
	}
	struct latt_error *error = errand->attachment ? error_no_memory() : errand->error;
	errand->error = NULL;
	bool gone = error && latt_error_code(error) == LATT_ERROR_NO_PROCESS &&
		    (!errand->process || process_has_exited(errand->process));
	if (gone && (forked || errand->exe || !errand->copy.kind))
		tell(follower, pid,
		     errand->process ? fate_read_exit(errand->process) : fate_exit_event(0, NULL));
	if (!error || gone || follower->mission.cancelled)
		latt_error_destroy(error);
	else
		tell_loss(follower, pid, error, 1);
}

static void end_job(struct follower *follower, struct job *job)
{
	TAILQ_REMOVE(&follower->jobs, job, link);
	errand_deinit(&job->errand);
	job->member->errands--;
	free(job);
}

// A program's events come before those of the one that replaced it.
static void collect_jobs(struct follower *follower)
{
	for (struct job *job = TAILQ_FIRST(&follower->jobs), *next; job; job = next) {
		next = TAILQ_NEXT(job, link);
		if (!job->errand.done ||
		    (job->is_own_exec && job->errand.exe && !job->member->ended_ns))
			continue;
		tell_results(follower, job);
		end_job(follower, job);
	}
}

// An exec that did not go through glibc's execve shows only afterwards.
static void tell_end(struct follower *follower, struct member *member)
{
	struct latt_event last = member->last;
	member->last.kind = 0;
	if (!last.kind || member->exec_is_told)
		return;
	tell(follower, member->process->pid, last);
	if (last.kind == LATT_EVENT_PROCESS_EXEC && !member->exec_is_refused &&
	    !follower->mission.cancelled)
		start_job(follower, member, NULL, 0);
}

static void attend(struct follower *follower)
{
	eventfd_read(follower->mission.eventfd, &(eventfd_t){ 0 });
	collect_jobs(follower);
	bool lingering = false;
	for (struct member *member = TAILQ_FIRST(&follower->members), *next; member;
	     member = next) {
		next = TAILQ_NEXT(member, link);
		bool awaited = read_board(follower, member);
		if (!member->ended_ns)
			continue;
		awaited &= clock_now_ns() - member->ended_ns < CHILD_PATIENCE_NS;
		lingering |= awaited;
		if (!member->errands && !awaited)
			tell_end(follower, member);
		if (!member->errands && !awaited)
			remove_member(follower, member);
	}
	struct itimerspec tick = { .it_value.tv_nsec = lingering ? LINGER_TICK_NS : 0 };
	timerfd_settime(follower->timer, 0, &tick, NULL);
}

static const struct latt_event *take_from(struct follower *follower, struct member *member)
{
	struct latt_attachment *attachment = member->attachment;
	while (!member->ended_ns) {
		const struct latt_event *event = latt_attachment_next(attachment);
		if (attachment->ended) {
			member->ended_ns = clock_now_ns();
			epoll_ctl(follower->stream.fd, EPOLL_CTL_DEL, attachment->fd, NULL);
			if (event)
				member->last = *event;
			break;
		}
		// We tell of each child ourselves, however it was made.
		if (!event || event->kind != LATT_EVENT_PROCESS_FORK)
			return event;
	}
	return NULL;
}

// The first member has the turn.
static const struct latt_event *take_from_members(struct follower *follower)
{
	for (size_t left = follower->member_count; left; left--) {
		struct member *member = TAILQ_FIRST(&follower->members);
		const struct latt_event *event = take_from(follower, member);
		if (!event || ++follower->share == SHARE) {
			follower->share = 0;
			TAILQ_REMOVE(&follower->members, member, link);
			TAILQ_INSERT_TAIL(&follower->members, member, link);
		}
		if (event)
			return event;
	}
	return NULL;
}

static const struct latt_event *take_news(struct follower *follower)
{
	free(follower->told);
	follower->told = TAILQ_FIRST(&follower->news);
	if (!follower->told)
		return NULL;
	TAILQ_REMOVE(&follower->news, follower->told, link);
	return &follower->told->event;
}

static const struct latt_event *next(struct latt_attachment *stream)
{
	struct follower *follower = (struct follower *)stream;
	if (follower->seq % SHARE == 0)
		attend(follower);
	const struct latt_event *event = take_news(follower);
	if (!event)
		event = take_from_members(follower);
	if (!event) {
		attend(follower);
		event = take_news(follower);
	}
	stream->ended = !event && !follower->member_count;
	if (stream->ended)
		eventfd_write(follower->mission.eventfd, 1);
	if (!event)
		return NULL;
	follower->event = *event;
	follower->event.seq = ++follower->seq;
	return &follower->event;
}

static void stop(struct latt_attachment *stream)
{
	struct follower *follower = (struct follower *)stream;
	struct member *member;
	follower->mission.cancelled = true;
	TAILQ_FOREACH (member, &follower->members, link)
		latt_attachment_stop(member->attachment);
	eventfd_write(follower->mission.eventfd, 1);
}

static struct latt_error *close_follower(struct latt_attachment *stream)
{
	struct follower *follower = (struct follower *)stream;
	stop(stream);
	for (struct job *job = TAILQ_FIRST(&follower->jobs), *later; job; job = later) {
		later = TAILQ_NEXT(job, link);
		end_job(follower, job);
	}
	for (struct member *each = TAILQ_FIRST(&follower->members), *later; each; each = later) {
		later = TAILQ_NEXT(each, link);
		remove_member(follower, each);
	}
	while (take_news(follower))
		;
	FOR_EACH (tool, follower->mission.tools, follower->mission.tool_count)
		free(*tool);
	close_if_open(&follower->timer);
	close_if_open(&follower->mission.eventfd);
	close_if_open(&stream->fd);
	struct latt_error *error = follower->error;
	free(follower);
	return error;
}

static struct latt_error *begin(struct follower *follower, struct latt_process *process,
				const char *const *tools, size_t tool_count)
{
	struct mission *mission = &follower->mission;
	if (!poll_for(follower, mission->eventfd) || !poll_for(follower, follower->timer))
		return error_from_errno(errno, "cannot wait for events of process %d",
					process->pid);
	FOR_EACH (tool, tools, tool_count)
		if (!(mission->tools[mission->tool_count++] = strdup(*tool ? *tool : "")))
			return error_no_memory();
	struct latt_attachment *attachment;
	TRY(attach_to_one(process, tools, tool_count, &mission->opts, &attachment));
	if (add_member(follower, process, false, attachment))
		return NULL;
	latt_error_destroy(latt_attachment_close(attachment));
	return error_no_memory();
}

struct latt_error *follower_attach(struct latt_process *process, const char *const *tools,
				   size_t tool_count, const struct latt_opts *opts,
				   struct latt_attachment **ret)
{
	static const struct stream_ops ops = { next, stop, close_follower };
	if (!tool_count || opts->flags & LATT_KEEP)
		return error_create(LATT_ERROR_INVALID,
				    "only tools that a client starts, and stays with, can follow; "
				    "name one, and leave out --keep and --persist");
	struct follower *follower = calloc(1, sizeof(*follower));
	if (!follower)
		return error_no_memory();
	follower->stream = (struct latt_attachment){ &ops, epoll_create1(EPOLL_CLOEXEC) };
	follower->mission.opts = *opts;
	follower->mission.eventfd = eventfd(1, EFD_CLOEXEC | EFD_NONBLOCK);
	follower->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	TAILQ_INIT(&follower->members);
	TAILQ_INIT(&follower->jobs);
	TAILQ_INIT(&follower->news);
	struct latt_error *error = begin(follower, process, tools, tool_count);
	if (error)
		latt_error_destroy(close_follower(&follower->stream));
	else
		*ret = &follower->stream;
	return error;
}
