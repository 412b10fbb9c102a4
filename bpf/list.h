// Sending one namespace's list of libraries.
#pragma once

#include "bpf/library.h"

#define MAX_LIBRARIES 65536
// While a program starts, the loader moves its own entry along the list.
#define FIRST_ENTRIES 3

#define LIST_DROPPED (-1)
#define LIST_BROKEN (-2) // It loops, or leads nowhere.

struct walk {
	struct subject subject;
	uint64_t namespace_id, dropped;
	uint64_t cursor, position;
	uint64_t new_position, first_new; // Where the libraries to describe begin.
	struct watch_list *piece;
};

static long add_address(uint32_t index, struct walk *walk)
{
	uint64_t address = walk->cursor, next;
	if (!address || bpf_probe_read_user(&next, sizeof(next), (void *)(address + LINK_MAP_NEXT)))
		return 1;
	walk->piece->addresses[index & (WATCH_LIST_SIZE - 1)] = address;
	walk->piece->count = index + 1;
	if (walk->position++ == walk->new_position)
		walk->first_new = address;
	walk->cursor = next;
	return 0;
}

static long send_piece(uint32_t unused, struct walk *walk)
{
	struct watch_list *piece = begin_record(&walk->subject, WATCH_LIST, sizeof(*piece));
	if (!piece) {
		walk->dropped = true;
		return 1;
	}
	piece->position = walk->position;
	piece->namespace_id = walk->namespace_id;
	piece->count = 0;
	walk->piece = piece;
	bpf_loop(WATCH_LIST_SIZE, add_address, walk, 0);
	uint32_t count = piece->count;
	send_record(&walk->subject, piece);
	return count < WATCH_LIST_SIZE || !walk->cursor;
}

static long send_new_library(uint32_t index, struct walk *walk)
{
	if (!walk->first_new)
		return 1;
	if (!send_library(walk->subject.pid, walk->subject.time_ns, walk->first_new,
			  walk->new_position + index)) {
		walk->dropped = true;
		return 1;
	}
	walk->first_new = user_word(walk->first_new + LINK_MAP_NEXT);
	return 0;
}

// A function has at most five arguments, so the third is the number of libraries that need no
// description, times GLIBC_NAMESPACES, plus the namespace.
// `position` is that of its first library within the pass. Returns the one after its last, or
// LIST_*.
CHECKED_ALONE long send_list(int32_t pid, int64_t time_ns, uint32_t known_and_id, uint64_t first,
			     uint32_t position)
{
	struct walk walk = { .namespace_id = known_and_id % GLIBC_NAMESPACES,
			     .cursor = first,
			     .position = position };
	if (!look_up_subject(pid, time_ns, &walk.subject))
		return LIST_DROPPED;
	uint64_t known = known_and_id / GLIBC_NAMESPACES;
	walk.new_position = position + (known > FIRST_ENTRIES ? known : 0);
	bpf_loop(MAX_LIBRARIES / WATCH_LIST_SIZE, send_piece, &walk, 0);
	if (walk.dropped || walk.cursor)
		return walk.dropped ? LIST_DROPPED : LIST_BROKEN;
	bpf_loop(MAX_LIBRARIES, send_new_library, &walk, 0);
	return walk.dropped ? LIST_DROPPED : (long)walk.position;
}
