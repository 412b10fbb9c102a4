// The events of a stream that hands over a profile in pieces, which its reader adds up.
#pragma once

#include "libattach/base/error.h"
#include "profile/profile.h"

// Starts as zeros. Each event that it gives is valid until the next.
struct pieces {
	struct latt_event event;
	char *text; // The last piece's.
};

void pieces_deinit(struct pieces *pieces);

// Moves the samples of `whole` into a new profile, which has only the frames that they need; or
// returns NULL.
struct profile *piece_cut(struct profile *whole);
// Destroys `piece`, which may be NULL. Returns text to be freed; or NULL, and `whole` has a fault.
char *piece_pack(struct profile *piece, struct profile *whole);

// Why the pieces lack something; or NULL. `whole` may be NULL.
struct latt_error *piece_error(const struct profile *whole);
PRINTF_LIKE(2) void piece_note(struct profile *profile, const char *format, ...);

// Takes the text. Returns NULL if that is.
const struct latt_event *pieces_give(struct pieces *pieces, pid_t pid, char *text,
				     int64_t snapshot);
const struct latt_event *pieces_give_event(struct pieces *pieces, struct latt_event event);
// The process has exited, and we do not know how.
const struct latt_event *pieces_give_exit(struct pieces *pieces, pid_t pid);
