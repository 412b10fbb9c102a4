// Calls that a worker is carrying out.
#pragma once

#include "daemon/hub/workers.h"
#include "daemon/service/table.h"

struct order {
	LIST_ENTRY(order) link;
	int64_t call;
	struct worker *worker;
	const struct method *method;
	struct json_object *parameters;

	// For whom: a client, a rule, or neither when a stream is being restored.
	struct connection *connection;
	bool oneway;
	pid_t caller;
	uid_t user;
	char *rule;

	int64_t stream; // The id of the one that it is to make, or 0.
	int64_t first_seq;
	bool restore;
	bool answered, finishing;
};

// These copy the order, and lend its connection. They return a failure, or NULL.
struct json_object *orders_give(struct worker *worker, const struct order *order);
struct json_object *orders_give_for_target(struct hub *hub, const struct order *order,
					   const struct identity *identity);

// A load or a refusal gets an entry. `reply` is a failure, or has no "error".
void orders_journal(const struct order *order, struct json_object *reply);

void orders_take_news(struct worker *worker, struct json_object *message);
// The worker has died.
void orders_abandon(struct worker *worker);
