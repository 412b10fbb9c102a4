// The channel: a ring in shared memory, with many lock-free producers and one reader.
//
// The ring is made of cells, and each cell has a mark outside the data. A producer claims a run of
// cells with one compare-and-swap on the first cell's mark, which also records the length. So
// whenever a producer stops, the others can move the head past its claim and the reader can tell
// where the next record starts. Positions count cells and never wrap; a mark holds its lap.
#pragma once

#include <linux/futex.h>
#include <stdatomic.h>

#include "proto/board.h"
#include "proto/record.h"

#define CHANNEL_CELL_SIZE 64
#define CHANNEL_CELLS 65536
#define CHANNEL_MAX_RECORD_CELLS 1024
#define CHANNEL_MAX_RECORD_SIZE ((size_t)CHANNEL_MAX_RECORD_CELLS * CHANNEL_CELL_SIZE)

enum channel_end {
	CHANNEL_OPEN,
	CHANNEL_CLOSED,	     // No more records will come.
	CHANNEL_CLOSED_LAST, // Likewise, and the control thread is about to exit.
};

// What one side writes for each record has a cache line that the other seldom reads.
struct channel {
	_Alignas(64) _Atomic uint64_t head;
	_Atomic uint64_t earlier_tail; // Producers go by this until it leaves no room.

	// The reader writes these. The totals let a later reader carry on.
	_Alignas(64) _Atomic uint64_t tail;
	_Atomic uint64_t lost_reported;
	_Atomic uint64_t last_seq;

	_Alignas(64) _Atomic uint64_t lost;
	_Atomic uint32_t end;		// enum channel_end
	_Atomic uint32_t wakeups;	// The futex that the reader sleeps on.
	_Atomic uint32_t reader;	// A robust futex: the kernel marks it when the reader dies.
	_Atomic uint32_t reader_asleep; // Whoever clears it wakes the reader.
	_Atomic uint32_t leave;		// The reader asks for its tools to be finished.

	_Alignas(64) struct board board;

	_Alignas(4096) _Atomic uint64_t marks[CHANNEL_CELLS];
	unsigned char cells[CHANNEL_CELLS][CHANNEL_CELL_SIZE];
};

static inline bool channel_has_reader(const struct channel *channel)
{
	uint32_t reader = channel->reader;
	return reader && !(reader & FUTEX_OWNER_DIED);
}

enum mark_state {
	MARK_CLAIMED = 1,
	MARK_COMMITTED,
	MARK_SKIPPED, // Padding, or a claim that the reader gave up on and has counted as lost.
};

union mark {
	uint64_t word;
	struct {
		uint64_t state : 2;
		uint64_t cells : 11;
		uint64_t lap : 27;
		uint64_t checksum : 24;
	};
};

#define MARK_LAP_MASK ((1U << 27) - 1)
#define MARK_CHECKSUM_MASK ((1U << 24) - 1)

// Laps count from 1, so that fresh zeroed memory is an empty channel.
static inline uint32_t channel_lap(uint64_t position)
{
	return (position / CHANNEL_CELLS + 1) & MARK_LAP_MASK;
}

static inline bool channel_mark_is_for(union mark mark, uint64_t position)
{
	return mark.state && mark.lap == channel_lap(position);
}

struct channel_claim {
	uint64_t position;
	union mark mark;
	struct record_space space;
};

// Returns false if there is no room; the caller may retry, or counts the record in `lost`.
// `size` is at most CHANNEL_MAX_RECORD_SIZE. These calls are async-signal-safe.
bool channel_claim(struct channel *channel, size_t size, struct channel_claim *ret);
void channel_commit(struct channel *channel, const struct channel_claim *claim);
// Both in one, for a record that is ready. It is read up to the end of its last cell.
bool channel_put(struct channel *channel, const void *record, size_t size);

// Of those cells. Unless `copy` is NULL they are also copied there, and it is that of the copy.
uint32_t channel_checksum(const struct channel *channel, uint64_t position, size_t cells,
			  void *copy);

// Moving unread records to a fresh channel while producers run: begin, point the producers at `to`,
// wait for those still in `from`, finish. What they add meanwhile goes in room that begin set aside
// and whose end it returns, so the order holds. `from` must have no reader.
uint64_t channel_move_begin(struct channel *to, const struct channel *from);
void channel_move_finish(struct channel *to, struct channel *from, uint64_t end);
