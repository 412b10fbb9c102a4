// Kernel tracepoints, through perf events on the target's own threads. The command line opens them
// itself, with the caller's privilege, even if the tools are started by a daemon.
#pragma once

#include "cli/stream.h"

struct tracepoints;

// Arms those of --tracepoint, but holds them still. It reports failure.
enum exit_status tracepoints_create(const struct command *command, struct tracepoints **ret);
// For one that never became a stream.
void tracepoints_destroy(struct tracepoints *tracepoints);

// Starts them, and gives their events along with those of `inner`, which it takes and may be NULL.
struct stream *tracepoints_start(struct tracepoints *tracepoints, struct stream *inner);
