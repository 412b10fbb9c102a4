// Replies on their way to one client. Only the thread of that client's call ever waits for it.
#pragma once

#include "proto/json.h"

// Stop adding events at about this size.
#define OUTLET_BATCH_SIZE 65536

struct outlet {
	int client;	 // -1 if there is nobody to answer.
	bool gone;	 // It has hung up.
	int patience_ms; // For each sign that it reads. A stream's client has all the time it
			 // likes.
	FILE *stream;
	char *text;
	size_t size, written;
};

// It takes `client`.
void outlet_init(struct outlet *outlet, int client);
void outlet_deinit(struct outlet *outlet);

// Takes the reply.
void outlet_add_reply(struct outlet *outlet, struct json_object *reply, bool continues);
// Takes the event.
void outlet_add_event(struct outlet *outlet, struct json_object *event);
// `members` is an event's text from after its `seq`. That is null for LATT_UNKNOWN.
void outlet_add_event_text(struct outlet *outlet, int64_t seq, const char *members);
bool outlet_is_full(const struct outlet *outlet);

// Writes all that has been added. Returns false if `interrupt`, which may be -1, is readable first.
bool outlet_flush(struct outlet *outlet, int interrupt);

// Sleeps until one of the two, each of which may be -1, is readable; or the client hangs up.
void outlet_wait(struct outlet *outlet, int first, int second);
