#include "agent/tools/attachments.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>

#include "agent/agent.h"
#include "agent/hooks/follow.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"

// How long a writer waits for room: the control thread always, as no thread of the program waits
// for it, and others only in exact mode.
#define ROOM_PATIENCE_NS NS_PER_S
#define WRITER_PATIENCE_NS NS_PER_S
#define POLL_NS (100 * NS_PER_US)

// Returns NULL if the attachment has closed; else the caller must decrement `writers`.
static inline struct outlet *enter_outlet(struct attachment *attachment,
					  struct channel **channel_ret)
{
	for (;;) {
		uint32_t current = attachment->current;
		struct outlet *outlet = &attachment->outlets[current];
		outlet->writers++;
		*channel_ret = outlet->channel;
		if (*channel_ret)
			return outlet;
		outlet->writers--;
		if (current == attachment->current)
			return NULL;
	}
}

static inline void wake_reader(struct channel *channel)
{
	if (channel->reader_asleep && atomic_exchange(&channel->reader_asleep, 0)) {
		channel->wakeups++;
		SYS(futex, &channel->wakeups, FUTEX_WAKE, 1);
	}
}

// Most records are short. Those are encoded once, before they have a place.
struct draft {
	_Alignas(16) unsigned char start[4 * CHANNEL_CELL_SIZE];
	size_t size;
	const char *tool;
	const struct latt_event *event;
};

static inline bool put(struct channel *channel, const struct draft *draft)
{
	if (draft->size <= sizeof(draft->start))
		return channel_put(channel, draft->start, draft->size);
	struct channel_claim claim;
	if (!channel_claim(channel, draft->size, &claim))
		return false;
	record_encode_from(draft->tool, draft->event, &claim.space);
	channel_commit(channel, &claim);
	return true;
}

// A reader that let one wait run out gets no other until it has moved.
__attribute__((cold)) static bool put_patiently(struct attachment *attachment,
						struct channel *channel, const struct draft *draft)
{
	if ((!attachment->exact && !agent_on_control_thread()) ||
	    attachment->stalled_tail == channel->tail + 1)
		return false;
	int64_t deadline_ns = sys_now_ns() + ROOM_PATIENCE_NS;
	while (channel_has_reader(channel) && sys_now_ns() < deadline_ns) {
		sys_sleep_ns(POLL_NS);
		if (put(channel, draft))
			return true;
	}
	attachment->stalled_tail = channel->tail + 1;
	return false;
}

int attachment_write(struct attachment *attachment, const char *tool,
		     const struct latt_event *event)
{
	struct draft draft;
	draft.tool = tool;
	draft.event = event;
	draft.size = record_encode_from(tool, event,
					&(struct record_space){ draft.start, sizeof(draft.start) });
	struct channel *channel;
	struct outlet *outlet = enter_outlet(attachment, &channel);
	if (!outlet)
		return -ESHUTDOWN;
	int result = 0;
	if (draft.size > CHANNEL_MAX_RECORD_SIZE)
		result = -EMSGSIZE;
	else if (!put(channel, &draft) && !put_patiently(attachment, channel, &draft))
		result = -ENOBUFS;
	if (result)
		channel->lost++;
	wake_reader(channel);
	outlet->writers--;
	return result;
}

void attachment_count_loss(struct attachment *attachment, uint64_t count)
{
	struct channel *channel;
	struct outlet *outlet = enter_outlet(attachment, &channel);
	if (!outlet)
		return;
	channel->lost += count;
	wake_reader(channel);
	outlet->writers--;
}

// The seals keep either side from shrinking the file under the other, which would be SIGBUS.
static struct channel *create_channel(void)
{
	struct courier *courier = &agent->courier;
	if (!courier_make_memfd(courier, "lateattach-channel", false))
		return NULL;
	long result = SYS(ftruncate, courier->memfd, sizeof(struct channel));
	if (result == 0)
		result = SYS(fcntl, courier->memfd, F_ADD_SEALS,
			     F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
	if (result == 0)
		result = SYS(mmap, NULL, sizeof(struct channel), PROT_READ | PROT_WRITE, MAP_SHARED,
			     courier->memfd, 0);
	if (result < 0) {
		courier_fail(courier, -result, "it cannot map memory to share with us", NULL);
		return NULL;
	}
	SYS(madvise, result, sizeof(struct channel), MADV_DONTFORK);
	return (struct channel *)result;
}

// Returns false if a writer is stuck inside, or died there. The channel must then stay mapped.
static bool drain_outlet(struct outlet *outlet)
{
	outlet->channel = NULL;
	int64_t deadline_ns = sys_now_ns() + WRITER_PATIENCE_NS;
	while (outlet->writers && sys_now_ns() < deadline_ns)
		sys_sleep_ns(POLL_NS);
	return !outlet->writers;
}

static struct channel *channel_of(const struct attachment *attachment)
{
	return attachment->outlets[attachment->current].channel;
}

// We hold no descriptor between visits, so a new reader needs a new channel with the backlog in it.
static bool hand_over(struct attachment *attachment)
{
	struct channel *old = channel_of(attachment);
	if (channel_has_reader(old)) {
		courier_fail(&agent->courier, EBUSY,
			     "another client is reading its kept tools; end that one first", NULL);
		return false;
	}
	struct channel *new = create_channel();
	if (!new)
		return false;
	uint64_t end = channel_move_begin(new, old);
	uint32_t previous = attachment->current;
	attachment->outlets[!previous].channel = new;
	attachment->current = !previous;
	bool drained = drain_outlet(&attachment->outlets[previous]);
	channel_move_finish(new, old, end);
	if (drained)
		SYS(munmap, old, sizeof(*old));
	return true;
}

static struct attachment *find(bool open, bool kept)
{
	FOR_EACH (attachment, agent->attachments, MAX_ATTACHMENTS)
		if (attachment->open == open && attachment->kept == kept)
			return attachment;
	return NULL;
}

static struct attachment *create(bool kept)
{
	struct attachment *attachment = find(false, false);
	if (!attachment) {
		courier_fail(&agent->courier, EBUSY, "it has too many clients; end one first",
			     NULL);
		return NULL;
	}
	struct channel *channel = create_channel();
	if (!channel)
		return NULL;
	attachment->open = true;
	attachment->kept = kept;
	attachment->stalled_tail = 0;
	attachment->outlets[attachment->current].channel = channel;
	return attachment;
}

struct attachment *attachment_open(uint32_t flags)
{
	struct attachment *attachment =
		flags & (OPEN_KEEP | OPEN_READ_ON) ? find(true, true) : NULL;
	if (flags & OPEN_READ_ON && !attachment)
		courier_fail(&agent->courier, ENOENT, "it has no kept tools to read from", NULL);
	else if (flags & OPEN_READ_ON)
		attachment = hand_over(attachment) ? attachment : NULL;
	else if (!attachment)
		attachment = create(flags & OPEN_KEEP);
	if (attachment && !(flags & OPEN_KEEP))
		attachment->exact = flags & OPEN_EXACT;
	return attachment && flags & OPEN_FOLLOW && !follow_begin(attachment) ? NULL : attachment;
}

void attachment_close(struct attachment *attachment, enum channel_end end)
{
	struct channel *channel = channel_of(attachment);
	follow_end(attachment);
	bool drained = drain_outlet(&attachment->outlets[attachment->current]);
	channel->end = end;
	channel->reader_asleep = 1;
	wake_reader(channel);
	if (drained)
		SYS(munmap, channel, sizeof(*channel));
	attachment->open = attachment->kept = false;
	attachment->exact = false;
}

bool attachment_is_abandoned(const struct attachment *attachment)
{
	if (!attachment->open || attachment->kept)
		return false;
	const struct channel *channel = channel_of(attachment);
	return channel->leave || channel->reader & FUTEX_OWNER_DIED;
}
