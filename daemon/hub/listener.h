// The listening socket: systemd's, or one of our own.
#pragma once

#include "daemon/hub/hub.h"

struct listener {
	struct hub *hub;
	int fd;
	const char *path; // NULL unless it is ours to remove.
	sd_event_source *io, *rest;
};

// The socket that systemd has passed, or -1.
int listener_inherited(void);

// Takes `inherited`, or else binds `path`, to which anyone may then connect. Returns false, having
// said why. It must be deinitialised even so.
bool listener_init(struct listener *listener, struct hub *hub, int inherited, const char *path);
void listener_deinit(struct listener *listener);
