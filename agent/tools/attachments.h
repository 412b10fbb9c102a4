// An attachment is one client's tools and the channel that their records leave through. At most one
// is kept: it has no owner, and whoever attaches later may read on.
#pragma once

#include "proto/channel.h"
#include "proto/descriptor.h"

#define MAX_ATTACHMENTS (MAX_TOOLS + 1)

struct attachment {
	bool open;
	bool kept;
	_Atomic bool exact;
	// 1 more than where the reader last failed to make room in time.
	_Atomic uint64_t stalled_tail;

	// A channel is unmapped only when nobody writes to it. Two places let one take over from
	// another, and the count of the old one reach zero, while records keep coming.
	struct outlet {
		struct channel *_Atomic channel;
		_Atomic uint32_t writers;
	} outlets[2];
	_Atomic uint32_t current;
};

// Async-signal-safe. They return 0 or -errno, and count what they drop. `tool` may be NULL.
int attachment_write(struct attachment *attachment, const char *tool,
		     const struct latt_event *event);
void attachment_count_loss(struct attachment *attachment, uint64_t count);

// Only the control thread calls the rest.

// Carries out OP_OPEN, or fails the request and returns NULL.
struct attachment *attachment_open(uint32_t flags);
void attachment_close(struct attachment *attachment, enum channel_end end);

// Whether its owner has died, or has asked for its tools to be finished.
bool attachment_is_abandoned(const struct attachment *attachment);
