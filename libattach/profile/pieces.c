#include "libattach/profile/pieces.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "libattach/attachment/fate.h"
#include "libattach/base/clock.h"
#include "profile/filter.h"
#include "profile/formats.h"

#define NOTE_SIZE 1200

void pieces_deinit(struct pieces *pieces)
{
	free(pieces->text);
	pieces->text = NULL;
}

struct profile *piece_cut(struct profile *whole)
{
	struct profile *piece = profile_filter(whole, &(struct profile_filter){ 0 });
	profile_clear(whole);
	return piece;
}

char *piece_pack(struct profile *piece, struct profile *whole)
{
	char *text = piece ? profile_pack(piece) : NULL;
	profile_destroy(piece);
	if (!text && !whole->fault)
		whole->fault = "out of memory";
	return text;
}

struct latt_error *piece_error(const struct profile *whole)
{
	return whole && whole->fault ? error_create(LATT_ERROR_SYSTEM,
						    "the profile is cut short: %s", whole->fault)
				     : NULL;
}

void piece_note(struct profile *profile, const char *format, ...)
{
	char note[NOTE_SIZE];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(note, sizeof(note), format, arguments);
	va_end(arguments);
	profile_add_note(profile, note);
}

const struct latt_event *pieces_give_event(struct pieces *pieces, struct latt_event event)
{
	event.seq = pieces->event.seq + 1;
	pieces->event = event;
	return &pieces->event;
}

const struct latt_event *pieces_give(struct pieces *pieces, pid_t pid, char *text, int64_t snapshot)
{
	if (!text)
		return NULL;
	free(pieces->text);
	pieces->text = text;
	return pieces_give_event(pieces,
				 (struct latt_event){ LATT_EVENT_PROFILE, .time_ns = clock_now_ns(),
						      .pid = pid, .profile = { text, snapshot } });
}

const struct latt_event *pieces_give_exit(struct pieces *pieces, pid_t pid)
{
	struct latt_event event = fate_exit_event(clock_now_ns(), NULL);
	event.pid = pid;
	return pieces_give_event(pieces, event);
}
