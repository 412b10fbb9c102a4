// What a watcher and its broker say to each other. They are always of one build.
//
// Each watch has a socket of its own, which comes with its BROKER_BEGIN. On that, each request gets
// one reply. The watch ends when the socket is closed.
#pragma once

#include "bpf/registers.h"
#include "libattach/probes/programs.h"
#include "libattach/probes/sites.h"

#define MESSAGE_FDS 2

enum broker_verb {
	BROKER_BEGIN, // The reply brings the ring and the control page.
	BROKER_TABLE,
	BROKER_ARM,		// The reply brings a pipe. The probes stay until that is closed.
	BROKER_BEGIN_REGISTERS, // Begins a socket that takes only the next.
	BROKER_REGISTERS,	// Of the thread `pid`. The error is an errno value.
};

struct broker_request {
	uint32_t verb;
	uint32_t which; // An `enum loader_program`, or for BROKER_TABLE an `enum table_op`.
	int32_t pid;
	uint32_t follows_children;
	uint64_t r_brk;
	union table_value value;
};

struct broker_reply {
	int32_t error; // An `enum latt_error_code`, or for BROKER_TABLE an errno value.
	char message[508];
	union table_value value;
	uint64_t site_count, distances[MAX_SITES];
	struct saved_registers registers;
};

// The descriptors stay the caller's.
bool message_send(int socket, const void *message, size_t size, const int *fds, size_t fd_count);
// Returns false unless a message of just that size comes. It takes up to `fd_count` descriptors,
// and sets the rest of `fds_ret` to -1.
bool message_receive(int socket, void *ret, size_t size, int *fds_ret, size_t fd_count);
