#include "libattach/attachment/attachment.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "libattach/attachment/fate.h"
#include "libattach/attachment/tid_map.h"
#include "libattach/attachment/waker.h"
#include "libattach/base/clock.h"
#include "libattach/base/scope.h"
#include "proto/channel_reader.h"

enum stage {
	STAGE_LIVE,
	STAGE_DRAINING, // Nothing more is written.
	STAGE_ENDED,
};

struct attachment {
	struct latt_attachment stream; // First. Its descriptor is an epoll.
	struct latt_process *process;
	int eventfd, control_thread;
	struct line line;
	struct fate fate;
	struct tid_map tids;
	struct waker waker;
	struct channel *channel;
	bool owns_tools;
	uint64_t token;

	enum stage stage;
	int64_t stop_deadline_ns; // 0 until it is asked to stop.
	uint64_t stop_position;	  // Where reading on from kept tools then ends.
	bool gave_up;
	uint64_t seq;
	struct latt_event event;
	struct latt_event last_event; // Exit or exec, or zeros.
	struct channel_reader reader;
};

static const struct stream_ops ops;

static bool watch(const struct attachment *attachment, int fd, uint32_t flags)
{
	struct epoll_event event = { EPOLLIN | flags, .data.fd = fd };
	return epoll_ctl(attachment->stream.fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

struct latt_error *attachment_create(struct latt_process *process, uint32_t timeout_ms,
				     struct attachment **ret)
{
	struct attachment *attachment = calloc(1, sizeof(*attachment));
	if (!attachment)
		return error_no_memory();
	attachment->process = process;
	attachment->stage = STAGE_ENDED;
	attachment->control_thread = -1;
	attachment->stream = (struct latt_attachment){ &ops, epoll_create1(EPOLL_CLOEXEC), true };
	attachment->eventfd = eventfd(1, EFD_CLOEXEC | EFD_NONBLOCK);
	line_init(&attachment->line, process, timeout_ms);
	struct latt_error *error = fate_init(&attachment->fate, process);
	if (!error &&
	    !(watch(attachment, attachment->eventfd, 0) && watch(attachment, process->pidfd, 0)))
		error = error_from_errno(errno, "cannot wait for events of process %d",
					 process->pid);
	if (error)
		attachment_destroy(attachment);
	else
		*ret = attachment;
	return error;
}

// In this order: the agent is woken by the line's end, and must then find its reader gone.
void attachment_destroy(struct attachment *attachment)
{
	if (!attachment)
		return;
	waker_stop(&attachment->waker);
	line_deinit(&attachment->line);
	if (attachment->channel)
		munmap(attachment->channel, sizeof(*attachment->channel));
	tid_map_deinit(&attachment->tids);
	fate_deinit(&attachment->fate);
	close_if_open(&attachment->control_thread);
	close_if_open(&attachment->eventfd);
	close_if_open(&attachment->stream.fd);
	free(attachment);
}

// A target that could shrink the file could kill us with SIGBUS.
static struct latt_error *map_channel(const struct visit *visit, struct channel **ret)
{
	AUTO_CLOSE int memfd = -1;
	TRY(visit_open_memfd(visit, &memfd));
	struct stat status;
	int seals = fcntl(memfd, F_GET_SEALS);
	if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(memfd, &status) < 0 ||
	    status.st_size != sizeof(**ret))
		return error_create(LATT_ERROR_UNSAFE,
				    "process %d offered a channel that is not ours; try again",
				    visit->process->pid);
	void *memory = mmap(NULL, sizeof(**ret), PROT_READ | PROT_WRITE, MAP_SHARED, memfd, 0);
	if (memory == MAP_FAILED)
		return error_from_errno(errno, "cannot map the channel of process %d",
					visit->process->pid);
	*ret = memory;
	return NULL;
}

struct latt_error *attachment_connect(struct attachment *attachment, const struct visit *visit,
				      bool owns_tools)
{
	TRY(map_channel(visit, &attachment->channel));
	TRY(line_connect(&attachment->line, visit->line.mailbox));
	if (visit->opts.flags & LATT_FOLLOW) {
		if (getrandom(&attachment->token, sizeof(attachment->token), 0) < 0)
			return error_from_errno(errno, "cannot get a random number");
		attachment->channel->board.patience_ns = visit->opts.timeout_ms * NS_PER_MS;
		attachment->channel->board.token = attachment->token;
	}
	TRY(waker_start(&attachment->waker, attachment->channel, attachment->eventfd));
	channel_reader_init(&attachment->reader, attachment->channel, clock_now_ns);
	tid_map_init(&attachment->tids, attachment->process);
	attachment->control_thread = fate_watch_thread(visit->line.doorbell.tid);
	watch(attachment, attachment->control_thread, EPOLLONESHOT);
	attachment->seq = attachment->channel->last_seq;
	attachment->owns_tools = owns_tools;
	attachment->stage = STAGE_LIVE;
	attachment->stream.ended = false;
	return NULL;
}

struct board *attachment_board(const struct latt_attachment *stream)
{
	return &((const struct attachment *)stream)->channel->board;
}

uint64_t attachment_token(const struct latt_attachment *stream)
{
	return ((const struct attachment *)stream)->token;
}

static bool is_kept(const struct latt_attachment *stream)
{
	const struct attachment *attachment = (const struct attachment *)stream;
	return !attachment->owns_tools && !attachment->last_event.kind &&
	       (!attachment->channel || attachment->channel->end == CHANNEL_OPEN);
}

static bool take_record(struct attachment *attachment)
{
	return channel_reader_next(&attachment->reader, attachment->stage == STAGE_DRAINING,
				   &attachment->event);
}

static void prepare_to_sleep(struct attachment *attachment)
{
	eventfd_t unused;
	eventfd_read(attachment->eventfd, &unused);
	struct epoll_event ready[3];
	int count = epoll_wait(attachment->stream.fd, ready, ARRAY_SIZE(ready), 0);
	// exec ends other threads before it replaces the program, and gives no sign of that.
	for (int i = 0; i < count; i++)
		if (ready[i].data.fd == attachment->control_thread)
			waker_hurry(&attachment->waker);
	attachment->channel->reader_asleep = 1;
}

static bool has_read_enough(const struct attachment *attachment)
{
	return !attachment->owns_tools && attachment->stop_deadline_ns &&
	       attachment->reader.tail >= attachment->stop_position;
}

static bool take_live(struct attachment *attachment)
{
	if (has_read_enough(attachment)) {
		attachment->stage = STAGE_ENDED;
		return false;
	}
	if (take_record(attachment))
		return true;
	prepare_to_sleep(attachment);
	if (take_record(attachment))
		return true;
	if (attachment->channel->end != CHANNEL_OPEN ||
	    fate_read(&attachment->fate, &attachment->last_event)) {
		attachment->stage = STAGE_DRAINING;
	} else if (attachment->stop_deadline_ns &&
		   (!attachment->owns_tools || clock_now_ns() > attachment->stop_deadline_ns)) {
		attachment->gave_up = attachment->owns_tools;
		attachment->stage = STAGE_ENDED;
	}
	return false;
}

static bool take_remaining(struct attachment *attachment)
{
	if (take_record(attachment))
		return true;
	attachment->event = attachment->last_event;
	attachment->stage = STAGE_ENDED;
	return attachment->event.kind;
}

static const struct latt_event *next(struct latt_attachment *stream)
{
	struct attachment *attachment = (struct attachment *)stream;
	bool taken = (attachment->stage == STAGE_LIVE && take_live(attachment)) ||
		     (attachment->stage == STAGE_DRAINING && take_remaining(attachment));
	stream->ended = attachment->stage == STAGE_ENDED;
	if (stream->ended)
		eventfd_write(attachment->eventfd, 1);
	if (!taken)
		return NULL;
	attachment->event.pid = attachment->process->pid;
	tid_map_translate(&attachment->tids, &attachment->event);
	attachment->event.seq = ++attachment->seq;
	atomic_store_explicit(&attachment->channel->last_seq, attachment->seq,
			      memory_order_relaxed);
	return &attachment->event;
}

static void stop(struct latt_attachment *stream)
{
	struct attachment *attachment = (struct attachment *)stream;
	if (attachment->stage != STAGE_LIVE || attachment->stop_deadline_ns)
		return;
	attachment->stop_deadline_ns = clock_now_ns() + attachment->line.timeout_ms * NS_PER_MS;
	attachment->stop_position = attachment->channel->head;
	eventfd_write(attachment->eventfd, 1);
	if (!attachment->owns_tools)
		return;
	attachment->channel->leave = 1;
	line_ring(&attachment->line);
}

static struct latt_error *not_finished(const struct attachment *attachment)
{
	struct latt_error *cause = line_check_runnable(&attachment->line);
	if (cause)
		return error_wrap(cause, "the tools will finish when the process runs again");
	return error_create(
		LATT_ERROR_TIMEOUT,
		"the tools in process %d have not finished after %u ms, since their "
		"code or the loader is busy; they will by themselves, as inspect will show",
		attachment->process->pid, attachment->line.timeout_ms);
}

// What kept tools have sent stays unread, for the next reader.
static struct latt_error *finish(struct attachment *attachment)
{
	stop(&attachment->stream);
	while (attachment->owns_tools && attachment->stage != STAGE_ENDED) {
		bool taken = next(&attachment->stream);
		// A tool that never stops sending would keep the stream from ever running dry.
		if (taken && attachment->stage == STAGE_LIVE &&
		    clock_now_ns() > attachment->stop_deadline_ns)
			return not_finished(attachment);
		if (!taken)
			poll(&(struct pollfd){ attachment->stream.fd, POLLIN, 0 }, 1, -1);
	}
	if (attachment->gave_up)
		return not_finished(attachment);
	if (attachment->channel && attachment->channel->end == CHANNEL_CLOSED_LAST &&
	    !line_wait_for_exit(&attachment->line))
		return not_finished(attachment);
	return NULL;
}

static struct latt_error *finish_and_destroy(struct latt_attachment *stream)
{
	struct attachment *attachment = (struct attachment *)stream;
	struct latt_error *error = finish(attachment);
	attachment_destroy(attachment);
	return error;
}

static const struct stream_ops ops = { next, stop, finish_and_destroy, is_kept };
