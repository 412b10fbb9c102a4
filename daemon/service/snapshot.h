// A snapshot's parts as JSON.
#pragma once

#include <lateattach/lateattach.h>

#include "proto/json_writer.h"

// The subject of each of these.
struct snapshot_parts {
	const struct latt_snapshot *snapshot;
	uint64_t parts; // The LATT_INSPECT_* bits that it was taken with.
};

json_writing snapshot_write_namespaces, snapshot_write_threads, snapshot_write_tls,
	snapshot_write_keys, snapshot_write_memory, snapshot_write_runtimes, snapshot_write_gpu,
	snapshot_write_tools;
