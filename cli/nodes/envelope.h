// How a node's bytes cross a launcher, which mixes them with other nodes' and with its own words.
//
// An envelope is one line of printable ASCII: a mark, the sender, a count, the bytes in base64, and
// a checksum. All have one size, a power of two. So a launcher that passes on lines (Slurm cuts
// them at 1,024 bytes) and one that passes on blocks both leave them whole.
//
// Every version must be able to tell any other that it differs, so this layout is fixed for good.
#pragma once

#include <stdint.h>

#include "profile/buffer.h"

#define ENVELOPE_SIZE 512 // With its newline.
#define ENVELOPE_CAPACITY 348

struct envelope_header {
	uint64_t sender; // Chosen at random.
	uint32_t count;	 // Of that sender's earlier envelopes.
};

// Appends as many envelopes as the bytes need, and counts them. No bytes make one envelope.
void envelope_write(struct envelope_header *header, const char *bytes, size_t size,
		    struct buffer *ret);

// Finds a sound envelope anywhere in a line, and appends its bytes to `ret`.
bool envelope_read(const char *line, size_t length, struct envelope_header *header_ret,
		   struct buffer *ret);
