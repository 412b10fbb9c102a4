// A client's connection, while the hub has it: reading requests, and writing the hub's own replies.
#pragma once

#include "daemon/hub/peer.h"
#include "proto/varlink.h"

struct connection {
	LIST_ENTRY(connection) link;
	struct hub *hub;
	int fd;
	struct peer peer;
	sd_event_source *io, *turn, *patience;
	struct varlink_inbox inbox;
	char *output;
	size_t size, written;
	bool lent;    // A worker is answering it.
	bool closing; // Once the output has gone.
};

// Takes the descriptor.
void connection_create(struct hub *hub, int fd);
void connection_destroy(struct connection *connection);

// Takes the reply. Only one may be on its way at a time.
void connection_reply(struct connection *connection, struct json_object *reply);

// From then until it is taken back, the connection is neither read nor destroyed.
void connection_lend(struct connection *connection);
void connection_take_back(struct connection *connection, bool broken);
