// Sending the table to a client as records, which docs/heap.md describes. For the control thread.
#pragma once

#include "tools/tally/tally.h"

// What one client has been sent. Zeros, but for the tool, at first.
struct reader {
	struct latt_tool *tool;
	bool has_joined; // The counters are those of an earlier run of the tool.
	uint32_t libraries, newest_stack;
	uint64_t pass;
};

// What has changed since the reader's last report. A snapshot also begins a new period of growth.
void report_send(struct reader *reader, const char *reason, bool is_snapshot);

// A snapshot that is kept in the process until there is a reader. Returns false if there is no
// room.
bool report_store(void);
void report_send_stored(struct reader *reader);
void report_drop_stored(void);

void report_begin(void);
