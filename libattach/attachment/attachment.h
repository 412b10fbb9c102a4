// An attachment, from the engine's side: the stream of events, and its end.
#pragma once

#include "libattach/attachment/stream.h"
#include "libattach/visit/visit.h"

// It begins with a struct latt_attachment.
struct attachment;

// It has ended, until it is given a channel.
struct latt_error *attachment_create(struct latt_process *process, uint32_t timeout_ms,
				     struct attachment **ret);
// Frees it, and asks nothing of the target. Accepts NULL.
void attachment_destroy(struct attachment *attachment);

// Maps the channel that the visit's last reply names, and becomes its reader. Unless it
// `owns_tools`, it only reads on from kept ones, and leaves them in.
struct latt_error *attachment_connect(struct attachment *attachment, const struct visit *visit,
				      bool owns_tools);

// The target can write to the board, so we keep our own copy of its token.
struct board *attachment_board(const struct latt_attachment *stream);
uint64_t attachment_token(const struct latt_attachment *stream);
