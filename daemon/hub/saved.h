// The state directory: a file for each persistent stream, so that it is found again after a
// restart.
#pragma once

#include "daemon/hub/streams.h"

// Makes the directory if need be, locks it, and puts the streams that it has on the hub's list.
// Returns false, having said why.
bool saved_open(struct hub *hub, const char *path);

// Returns false with errno set.
bool saved_write(const struct hub *hub, const struct hub_stream *stream);
void saved_remove(const struct hub *hub, const struct hub_stream *stream);

// A number that, with its id, names a process for good; 0 if there is no such process.
int64_t saved_start_time(pid_t pid);
