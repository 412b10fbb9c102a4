// The reading end of a channel. The other end is untrusted and can write anything at any time.
#pragma once

#include "proto/channel.h"

struct channel_reader {
	struct channel *channel;
	int64_t (*clock_ns)(void);
	uint64_t tail;
	uint64_t lost_reported;
	uint64_t loss_position;	  // Drops counted in `loss_total` happened before this position.
	uint64_t loss_total;	  // The producers' count when we last looked.
	int64_t stalled_since_ns; // When the record at the tail was first found unfinished.
	struct latt_field fields[LATT_MAX_FIELDS];
	unsigned char record[CHANNEL_MAX_RECORD_SIZE];
};

void channel_reader_init(struct channel_reader *reader, struct channel *channel,
			 int64_t (*clock_ns)(void));

// Takes the next event, which is valid until the next call; returns false if there is none yet.
// Dropped, abandoned and damaged records come as LATT_EVENT_LOST. An unfinished record is waited
// for, up to a second while others queue behind it, and not at all once `producers_gone`.
// One whose kind is a later release's is passed over.
bool channel_reader_next(struct channel_reader *reader, bool producers_gone,
			 struct latt_event *ret);
