#include "libattach/watch/outbox.h"

#include <stdlib.h>

#include "proto/record.h"

struct letter {
	struct letter *next;
	int64_t pid;
	size_t size;
	unsigned char record[];
};

void outbox_deinit(struct outbox *outbox)
{
	while (outbox_take(outbox))
		;
}

static bool append(struct outbox *outbox, int64_t pid, const struct latt_event *event)
{
	size_t size = record_size(event);
	struct letter *letter = malloc(sizeof(*letter) + size);
	if (!letter)
		return false;
	*letter = (struct letter){ NULL, pid, size };
	record_encode(event, &(struct record_space){ letter->record, size });
	*(outbox->count++ ? &outbox->last->next : &outbox->first) = letter;
	outbox->last = letter;
	return true;
}

void outbox_add(struct outbox *outbox, int64_t pid, const struct latt_event *event)
{
	if (outbox->unwanted.has[event->kind])
		return;
	struct latt_event loss = { LATT_EVENT_LOST, .time_ns = LATT_UNKNOWN,
				   .lost.count = outbox->dropped };
	if (outbox->dropped && append(outbox, pid, &loss))
		outbox->dropped = 0;
	outbox->dropped += !append(outbox, pid, event);
}

const struct latt_event *outbox_take(struct outbox *outbox)
{
	free(outbox->current);
	struct letter *letter = outbox->current = outbox->first;
	if (!letter)
		return NULL;
	outbox->first = letter->next;
	outbox->count--;
	record_decode(letter->record, letter->size, NULL, &outbox->event);
	outbox->event.pid = letter->pid;
	outbox->event.seq = ++outbox->last_seq;
	return &outbox->event;
}
