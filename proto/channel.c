#include "proto/channel.h"

#include <string.h>

#include "proto/hash.h"
#include "proto/macros.h"

// Each retry means that another producer got ahead. The cap is for a channel that was scribbled on.
#define MAX_CLAIM_TRIES 4096
#define MOVE_MARGIN_CELLS 4096

struct record_space channel_space(struct channel *channel, uint64_t position, size_t cells)
{
	size_t index = position % CHANNEL_CELLS;
	size_t first = LESSER(cells, CHANNEL_CELLS - index);
	unsigned char *ring = (unsigned char *)channel->cells;
	return (struct record_space){ ring + index * CHANNEL_CELL_SIZE, first * CHANNEL_CELL_SIZE,
				      ring, (cells - first) * CHANNEL_CELL_SIZE };
}

// Each word of a cell has a multiplier of its own, so that none waits for the last.
static uint64_t hash_cells(uint64_t hash, const unsigned char *cell, size_t size)
{
	for (; size; size -= CHANNEL_CELL_SIZE, cell += CHANNEL_CELL_SIZE) {
		uint64_t sum = 0, multiplier = 0x9e3779b97f4a7c15ULL;
#pragma GCC unroll 8
		for (size_t at = 0; at < CHANNEL_CELL_SIZE; at += sizeof(uint64_t)) {
			uint64_t word;
			__builtin_memcpy(&word, cell + at, sizeof(word));
			sum += (word ^ word >> 32) * multiplier;
			multiplier *= 0xd6e8feb86659fd93ULL;
		}
		hash = hash_word(hash, sum);
	}
	return hash;
}

uint32_t channel_checksum(const struct record_space *space)
{
	uint64_t hash = hash_cells(0, space->first, space->first_size);
	return hash_cells(hash, space->second, space->second_size) & MARK_CHECKSUM_MASK;
}

bool channel_claim(struct channel *channel, size_t size, struct channel_claim *ret)
{
	size_t cells = ALIGN_UP(size, CHANNEL_CELL_SIZE) / CHANNEL_CELL_SIZE;
	for (int tries = 0; tries < MAX_CLAIM_TRIES; tries++) {
		uint64_t head = channel->head;
		_Atomic uint64_t *slot = &channel->marks[head % CHANNEL_CELLS];
		union mark old = { .word = *slot };
		uint64_t tail = channel->tail;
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
		__builtin_prefetch(channel->cells[(head + cells + 2) % CHANNEL_CELLS], 1);
		__builtin_prefetch((const void *)&channel->marks[(head + 16) % CHANNEL_CELLS], 1);
		*ret = (struct channel_claim){ head, mine, channel_space(channel, head, cells) };
		atomic_compare_exchange_strong(&channel->head, &head, head + cells);
		return true;
	}
	return false;
}

void channel_commit(struct channel *channel, const struct channel_claim *claim)
{
	union mark claimed = claim->mark, committed = claim->mark;
	committed.state = MARK_COMMITTED;
	committed.checksum = channel_checksum(&claim->space);
	// This fails if the reader abandoned the claim, and then the reader has counted the loss.
	atomic_compare_exchange_strong(&channel->marks[claim->position % CHANNEL_CELLS],
				       &claimed.word, committed.word);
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
