#include "proto/channel.h"

#include <string.h>

#include "proto/hash.h"
#include "proto/macros.h"

// Each retry means that another producer got ahead. The cap is for a channel that was scribbled on.
#define MAX_CLAIM_TRIES 4096
#define MOVE_MARGIN_CELLS 4096

static struct record_space channel_space(struct channel *channel, uint64_t position, size_t cells)
{
	size_t index = position % CHANNEL_CELLS;
	size_t first = LESSER(cells, CHANNEL_CELLS - index);
	unsigned char *ring = (unsigned char *)channel->cells;
	return (struct record_space){ ring + index * CHANNEL_CELL_SIZE, first * CHANNEL_CELL_SIZE,
				      ring, (cells - first) * CHANNEL_CELL_SIZE };
}

#define HOT static inline __attribute__((always_inline))

// Fletcher's two sums, in two lanes.
typedef uint64_t __attribute__((vector_size(16), may_alias, aligned(1))) lanes;
struct checksum {
	lanes sum, weighted;
};

// Each byte is read once, so the sum is that of the copy even if another process is writing.
HOT void add_cell(struct checksum *checksum, const void *cell, void *copy)
{
#pragma GCC unroll 4
	for (size_t i = 0; i < CHANNEL_CELL_SIZE / sizeof(lanes); i++) {
		lanes words = ((const volatile lanes *)cell)[i];
		if (copy)
			((lanes *)copy)[i] = words;
		checksum->sum += words;
		checksum->weighted += checksum->sum;
	}
}

HOT uint32_t fold(struct checksum checksum)
{
	uint64_t hash = hash_word(hash_word(0, checksum.sum[0]), checksum.weighted[0]);
	uint64_t other = hash_word(hash_word(0, checksum.sum[1]), checksum.weighted[1]);
	return hash_word(hash, other * 3) & MARK_CHECKSUM_MASK;
}

uint32_t channel_checksum(const struct channel *channel, uint64_t position, size_t cells,
			  void *copy)
{
	struct checksum checksum = { 0 };
	for (size_t i = 0; i < cells; i++)
		add_cell(&checksum, channel->cells[(position + i) % CHANNEL_CELLS],
			 copy ? (char *)copy + i * CHANNEL_CELL_SIZE : NULL);
	return fold(checksum);
}

HOT bool claim_cells(struct channel *channel, size_t size, struct channel_claim *ret)
{
	size_t cells = ALIGN_UP(size, CHANNEL_CELL_SIZE) / CHANNEL_CELL_SIZE;
	for (int tries = 0; tries < MAX_CLAIM_TRIES; tries++) {
		uint64_t head = channel->head;
		_Atomic uint64_t *slot = &channel->marks[head % CHANNEL_CELLS];
		union mark old = { .word = *slot };
		uint64_t tail = channel->earlier_tail;
		if (head + cells - tail > CHANNEL_CELLS) {
			tail = channel->tail;
			atomic_store_explicit(&channel->earlier_tail, tail, memory_order_release);
		}
		if (head != channel->head)
			continue;
		if (channel_mark_is_for(old, head)) {
			// Claimed by a producer that has not moved the head yet, and may never.
			atomic_compare_exchange_strong(&channel->head, &head, head + old.cells);
			continue;
		}
		if (head + cells - tail > CHANNEL_CELLS)
			return false;
		union mark mine = { .state = MARK_CLAIMED,
				    .cells = cells,
				    .lap = channel_lap(head) };
		if (!atomic_compare_exchange_strong(slot, &old.word, mine.word))
			continue;
		// The reader had these lines last.
		__builtin_prefetch(channel->cells[(head + 8) % CHANNEL_CELLS], 1);
		__builtin_prefetch(channel->cells[(head + 9) % CHANNEL_CELLS], 1);
		__builtin_prefetch((const void *)&channel->marks[(head + 16) % CHANNEL_CELLS], 1);
		ret->position = head;
		ret->mark = mine;
		atomic_compare_exchange_strong(&channel->head, &head, head + cells);
		return true;
	}
	return false;
}

HOT void commit_with(struct channel *channel, const struct channel_claim *claim, uint32_t checksum)
{
	union mark claimed = claim->mark, committed = claim->mark;
	committed.state = MARK_COMMITTED;
	committed.checksum = checksum;
	// This fails if the reader abandoned the claim, and then the reader has counted the loss.
	atomic_compare_exchange_strong(&channel->marks[claim->position % CHANNEL_CELLS],
				       &claimed.word, committed.word);
}

bool channel_claim(struct channel *channel, size_t size, struct channel_claim *ret)
{
	if (!claim_cells(channel, size, ret))
		return false;
	ret->space = channel_space(channel, ret->position, ret->mark.cells);
	return true;
}

void channel_commit(struct channel *channel, const struct channel_claim *claim)
{
	commit_with(channel, claim,
		    channel_checksum(channel, claim->position, claim->mark.cells, NULL));
}

bool channel_put(struct channel *channel, const void *record, size_t size)
{
	struct channel_claim claim;
	if (!claim_cells(channel, size, &claim))
		return false;
	struct checksum checksum = { 0 };
	for (size_t at = 0, position = claim.position; at < size; at += CHANNEL_CELL_SIZE)
		add_cell(&checksum, (const char *)record + at,
			 channel->cells[position++ % CHANNEL_CELLS]);
	commit_with(channel, &claim, fold(checksum));
	return true;
}

uint64_t channel_move_begin(struct channel *to, const struct channel *from)
{
	uint64_t tail = from->tail, used = from->head - tail;
	to->tail = tail;
	to->head = tail + LESSER(used + MOVE_MARGIN_CELLS, CHANNEL_CELLS);
	to->lost_reported = from->lost_reported;
	to->last_seq = from->last_seq;
	return to->head;
}

void channel_move_finish(struct channel *to, struct channel *from, uint64_t end)
{
	uint64_t filled = to->tail, lost = from->lost;
	for (uint64_t at = filled, last = filled + CHANNEL_CELLS; at < last;) {
		union mark mark = { .word = from->marks[at % CHANNEL_CELLS] };
		if (!channel_mark_is_for(mark, at) || !mark.cells)
			break;
		if (at + mark.cells <= end) {
			struct record_space old = channel_space(from, at, mark.cells);
			struct record_space new = channel_space(to, at, mark.cells);
			memcpy(new.first, old.first, old.first_size);
			memcpy(new.second, old.second, old.second_size);
			to->marks[at % CHANNEL_CELLS] = mark.word;
			filled = at + mark.cells;
		} else {
			lost++;
		}
		at += mark.cells;
	}
	while (filled < end) {
		union mark padding = { .state = MARK_SKIPPED,
				       .cells = LESSER(end - filled, CHANNEL_MAX_RECORD_CELLS),
				       .lap = channel_lap(filled) };
		to->marks[filled % CHANNEL_CELLS] = padding.word;
		filled += padding.cells;
	}
	to->lost += lost;
}
