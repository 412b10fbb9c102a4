#include "libattach/process/read_ahead.h"

#include <string.h>
#include <sys/uio.h>

#include "libattach/base/scope.h"
#include "proto/macros.h"

// Larger batches gain little, and the buffer's fresh pages cost more than a read each.
#define MAX_ITEMS 32
#define BUFFER_SIZE (12 * CPU_PAGE_SIZE)

struct read_ahead {
	struct item {
		struct span spans[SPANS_OF_AN_ITEM];
		size_t offset; // Of the first span in the buffer.
	} items[MAX_ITEMS];
	const struct item *current;
	size_t filled;
	char buffer[BUFFER_SIZE];
};

static size_t foresee(const struct read_ahead_plan *plan, size_t index, struct item *ret)
{
	size_t size = 0;
	plan->foresee(plan->context, index, ret->spans);
	FOR_EACH (span, ret->spans, SPANS_OF_AN_ITEM) {
		if (!span->address || span->size > BUFFER_SIZE / SPANS_OF_AN_ITEM)
			span->size = 0;
		size += span->size;
	}
	return size;
}

// Returns how many items it took. The kernel stops at a span that is unreadable, and those behind
// it are then read singly.
static size_t read_batch(const struct latt_process *process, const struct read_ahead_plan *plan,
			 size_t first, struct read_ahead *ahead)
{
	struct iovec local = { ahead->buffer }, remote[MAX_ITEMS * SPANS_OF_AN_ITEM];
	size_t count = 0, span_count = 0;
	for (; count < LESSER(MAX_ITEMS, plan->count - first); count++) {
		struct item *item = &ahead->items[count];
		*item = (struct item){ .offset = local.iov_len };
		size_t size = foresee(plan, first + count, item);
		if (size > BUFFER_SIZE - local.iov_len)
			break;
		local.iov_len += size;
		FOR_EACH (span, item->spans, SPANS_OF_AN_ITEM)
			remote[span_count++] = (struct iovec){ (void *)span->address, span->size };
	}
	ssize_t length = local.iov_len ? process_vm_readv(process->live_tid, &local, 1, remote,
							  span_count, 0)
				       : 0;
	ahead->filled = length < 0 ? 0 : (size_t)length;
	return count;
}

void read_ahead_each(struct latt_process *process, struct read_ahead_plan plan)
{
	AUTO_FREE struct read_ahead *ahead = malloc(sizeof(*ahead));
	process->read_ahead = ahead;
	for (size_t first = 0, count; first < plan.count; first += count) {
		count = ahead ? read_batch(process, &plan, first, ahead) : 1;
		for (size_t i = 0; i < count; i++) {
			if (ahead)
				ahead->current = &ahead->items[i];
			plan.visit(plan.context, first + i);
		}
	}
	process->read_ahead = NULL;
}

bool read_ahead_copy(const struct read_ahead *ahead, uint64_t address, void *buffer, size_t size)
{
	size_t offset = ahead->current->offset;
	FOR_EACH (span, ahead->current->spans, SPANS_OF_AN_ITEM) {
		uint64_t into = address - span->address;
		if (into < span->size && size <= span->size - into &&
		    offset + span->size <= ahead->filled) {
			memcpy(buffer, ahead->buffer + offset + into, size);
			return true;
		}
		offset += span->size;
	}
	return false;
}
