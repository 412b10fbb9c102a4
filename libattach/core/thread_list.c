#include "libattach/core/thread_list.h"

#include <string.h>

#include "cpu.h"
#include "proto/macros.h"

// The descriptor sits at the top of its stack, short of it by at most the TLS alignment.
#define MAX_STACK_TOP_SLACK 65536
#define MIN_STACK_SIZE 4096

// libthread_db has no name for stackblock, stackblock_size and guardsize, so we know them by what
// they hold: the first pair after nextevent that describes a block with the descriptor at its top.
static void find_stack(const struct glibc_layout *layout, const void *copy,
		       struct thread_entry *entry)
{
	for (size_t at = layout->pthread_nextevent + 8; at + 24 <= layout->pthread_size; at += 8) {
		uint64_t block = word_at(copy, at), size = word_at(copy, at + 8);
		uint64_t guard = word_at(copy, at + 16), top = block + size;
		if (block && block < entry->pthread && size >= MIN_STACK_SIZE && guard < size &&
		    top > entry->pthread && top - entry->pthread <= MAX_STACK_TOP_SLACK) {
			entry->stack_low = block + guard;
			entry->stack_high = top;
			return;
		}
	}
}

bool thread_entry_parse(const struct glibc_layout *layout, uint64_t pthread, const void *copy,
			struct thread_entry *ret)
{
	if (!cpu_is_thread_descriptor(pthread, copy))
		return false;
	*ret = (struct thread_entry){
		.pthread = pthread,
		.tid = (int32_t)int_at(copy, layout->pthread_tid),
		.exiting = int_at(copy, layout->pthread_cancelhandling) & PTHREAD_EXITING_BIT,
		// cleanup_jmp_buf, the word before cancelhandling.
		.in_user_code = word_at(copy, layout->pthread_cancelhandling - 8) != 0,
		.start_routine = word_at(copy, layout->pthread_start_routine),
		.dtv = word_at(copy, layout->pthread_dtv),
	};
	memcpy(ret->key_blocks, (const char *)copy + layout->pthread_specific,
	       sizeof(ret->key_blocks));
	find_stack(layout, copy, ret);
	return true;
}

bool thread_entry_read(const struct reader *reader, const struct glibc_layout *layout,
		       uint64_t pthread, struct thread_entry *ret)
{
	char copy[PTHREAD_MAX_SIZE];
	return layout->pthread_size && read_bytes(reader, pthread, copy, layout->pthread_size) &&
	       thread_entry_parse(layout, pthread, copy, ret);
}

static enum walk_result walk_list(const struct reader *reader, const struct glibc_layout *layout,
				  uint64_t head, thread_visitor *visit, void *context)
{
	struct {
		uint64_t next, previous;
	} node;
	if (!READ_VALUE(reader, head, &node))
		return WALK_UNREADABLE;
	uint64_t from = head;
	for (size_t count = 0; node.previous != head; count++) {
		uint64_t at = node.previous;
		if (count == MAX_THREADS)
			return WALK_TOO_LONG;
		if (!READ_VALUE(reader, at, &node))
			return WALK_UNREADABLE;
		if (node.next != from)
			return WALK_BROKEN;
		if (!visit(context, at - layout->pthread_list))
			return WALK_STOPPED;
		from = at;
	}
	return WALK_DONE;
}

enum walk_result thread_list_walk(const struct reader *reader, const struct glibc_layout *layout,
				  thread_visitor *visit, void *context)
{
	enum walk_result user = walk_list(reader, layout, layout->stack_user, visit, context);
	if (user == WALK_STOPPED)
		return user;
	enum walk_result used = walk_list(reader, layout, layout->stack_used, visit, context);
	return GREATER(user, used);
}
