// Every attachment and watch that the daemon has: who may see it, and keeping the persistent ones
// going through the death of a worker or of the hub.
#pragma once

#include "daemon/hub/orders.h"

struct hub_stream {
	TAILQ_ENTRY(hub_stream) link;
	int64_t id;
	struct identity owner;
	const struct method *method;
	struct json_object *parameters;
	char *rule;	    // NULL if a client started it.
	uint64_t chosen_on; // For the rules, to tell when they last found it right.
	pid_t pid;
	int64_t start_time; // The process's, which tells it from a later one with that id.

	struct worker *worker; // NULL while it waits to be restored.
	int64_t generation;    // How often that has happened.
	unsigned int failures; // Of its workers, since it was last open.
	bool open, ended;
	bool waiting; // No worker was to be had, and the journal has said so.
};

bool streams_init(struct hub *hub);
// Forgets them here, but not in the state directory.
void streams_deinit(struct hub *hub);

// These return a failure, or NULL if a worker has the order.
struct json_object *streams_start(struct hub *hub, struct order *order,
				  const struct identity *identity);
// For Subscribe and End.
struct json_object *streams_pass_order(struct hub *hub, const struct order *order,
				       const struct identity *identity);

// The rules that want it may change while its tools stay the same.
void streams_rename_rule(struct hub *hub, struct hub_stream *stream, const char *rule);
// Asks for it to be ended, as End does.
void streams_end(struct hub_stream *stream);

struct json_object *streams_list(const struct hub *hub, const struct identity *identity);

void streams_take_news(struct worker *worker, struct json_object *message);
// The worker has died.
void streams_abandon(struct worker *worker);
// Gives a worker to each that has none, and goes on trying for those that cannot have one now.
void streams_restore(struct hub *hub);
