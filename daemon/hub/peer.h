// Who is at the other end of a connection.
#pragma once

#include <sys/socket.h>

#include "daemon/hub/hub.h"

struct peer {
	struct ucred at_connect;
	gid_t *groups; // Likewise.
	socklen_t groups_size;
	int pidfd; // -1 if it had gone, or is out of our sight.
};

// Returns false if the socket does not say.
bool peer_init(struct peer *peer, int socket);
void peer_deinit(struct peer *peer);

// Its rights as they are now. Returns a failure, or NULL.
struct json_object *peer_identify(const struct hub *hub, const struct peer *peer,
				  struct identity *ret);

bool peer_has_exited(int pidfd);
