#include "proto/channel_reader.h"

#include "proto/macros.h"

#define PATIENCE_NS NS_PER_S

enum outcome {
	NOTHING_YET,
	GOT_EVENT,
	PASSED_OVER,
};

void channel_reader_init(struct channel_reader *reader, struct channel *channel,
			 int64_t (*clock_ns)(void))
{
	reader->clock_ns = clock_ns;
	reader->channel = channel;
	reader->tail = channel->tail;
	reader->lost_reported = reader->loss_total = channel->lost_reported;
	reader->loss_position = 0;
	reader->stalled_since_ns = 0;
}

static enum outcome report_loss(const struct channel_reader *reader, uint64_t count,
				struct latt_event *ret)
{
	*ret = (struct latt_event){ .kind = LATT_EVENT_LOST, .time_ns = reader->clock_ns() };
	ret->lost.count = (int64_t)LESSER(count, INT64_MAX);
	return GOT_EVENT;
}

// Drops happen at the head, so they are reported once what came before them has been read.
static uint64_t take_drops(struct channel_reader *reader, bool empty)
{
	struct channel *channel = reader->channel;
	if (reader->loss_total == reader->lost_reported) {
		if (channel->lost == reader->loss_total)
			return 0;
		reader->loss_total = channel->lost;
		reader->loss_position = channel->head;
	}
	if (!empty && reader->tail < reader->loss_position)
		return 0;
	uint64_t count = reader->loss_total - reader->lost_reported;
	channel->lost_reported = reader->lost_reported = reader->loss_total;
	return count;
}

static bool patience_spent(struct channel_reader *reader, union mark mark)
{
	if (reader->channel->head <= reader->tail + mark.cells)
		return false;
	int64_t now_ns = reader->clock_ns();
	if (!reader->stalled_since_ns)
		reader->stalled_since_ns = now_ns;
	return now_ns - reader->stalled_since_ns >= PATIENCE_NS;
}

// A producer that wakes after its claim was abandoned writes over newer records, hence the
// checksum.
static bool copy_record(struct channel_reader *reader, union mark mark)
{
	return channel_checksum(reader->channel, reader->tail, mark.cells, reader->record) ==
	       mark.checksum;
}

static union mark mark_at_tail(const struct channel_reader *reader)
{
	return (union mark){ .word = reader->channel->marks[reader->tail % CHANNEL_CELLS] };
}

static bool is_sized(union mark mark)
{
	return mark.cells && mark.cells <= CHANNEL_MAX_RECORD_CELLS;
}

static void advance(struct channel_reader *reader, union mark mark)
{
	reader->stalled_since_ns = 0;
	reader->tail += is_sized(mark) ? mark.cells : 1;
	atomic_store_explicit(&reader->channel->tail, reader->tail, memory_order_release);
}

static enum outcome step(struct channel_reader *reader, bool producers_gone, struct latt_event *ret)
{
	union mark mark = mark_at_tail(reader);
	bool empty = !channel_mark_is_for(mark, reader->tail);
	if (!empty && mark.state == MARK_SKIPPED) {
		advance(reader, mark);
		return PASSED_OVER;
	}
	uint64_t drops = take_drops(reader, empty);
	if (drops)
		return report_loss(reader, drops, ret);
	if (empty)
		return NOTHING_YET;

	if (mark.state == MARK_CLAIMED) {
		if (!producers_gone && !patience_spent(reader, mark))
			return NOTHING_YET;
		union mark skipped = mark;
		skipped.state = MARK_SKIPPED;
		atomic_compare_exchange_strong(
			&reader->channel->marks[reader->tail % CHANNEL_CELLS], &mark.word,
			skipped.word);
	}
	bool whole = is_sized(mark) && mark.state == MARK_COMMITTED && copy_record(reader, mark);
	size_t size = whole ? (size_t)mark.cells * CHANNEL_CELL_SIZE : 0;
	advance(reader, mark);
	if (record_decode(reader->record, size, reader->fields, ret))
		return GOT_EVENT;
	return record_is_of_later_kind(reader->record, size) ? PASSED_OVER
							     : report_loss(reader, 1, ret);
}

bool channel_reader_next(struct channel_reader *reader, bool producers_gone, struct latt_event *ret)
{
	enum outcome outcome = PASSED_OVER;
	for (int steps = 0; outcome == PASSED_OVER && steps <= CHANNEL_CELLS; steps++)
		outcome = step(reader, producers_gone, ret);
	return outcome == GOT_EVENT;
}
