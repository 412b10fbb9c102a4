// The landing: the one mapping that the engine makes in a target, on its first visit. It stays, and
// later visits use it again. Frozen for each PROTOCOL_VERSION.
//
//   code   read and execute   the helper, from stub_entry at 0, and the signature at the very end
//   kept   read and write     what a forked child needs too
//   wiped  read and write     zero in a forked child: the state, then the borrowed thread's stack
#pragma once

#define LANDING_KEPT 0x4000
#define LANDING_WIPED 0x5000
#define LANDING_SIZE 0x50000

#ifndef __ASSEMBLER__

#include "libattach/core/courier.h"

#define LANDING_MAGIC 0x31646e616c74616cULL // "latland1"

// The signature is at the end because the kernel may merge the code with a neighbour before it.
struct landing_signature {
	uint64_t protocol_version;
	uint64_t magic;
};

#define LANDING_SIGNATURE (LANDING_KEPT - sizeof(struct landing_signature))

struct landing_kept {
	struct libc_calls libc;
	uint64_t has_fork_handlers;
};

enum helper_state {
	HELPER_NONE,
	HELPER_STARTING,
	HELPER_SERVING,
	HELPER_IN_AGENT,
};

// What the engine resets if it has to call the borrowed thread back from the middle.
struct landing_status {
	_Atomic uint32_t stack_in_use; // First, for stub_entry.
	_Atomic uint32_t helper;       // enum helper_state
	int32_t error;		       // Why the helper did not start.
	int32_t saved_errno;
	int *errno_address;
	uint64_t loader_holder; // The borrowed thread, while it has the loader's lock.
};

struct landing_wiped {
	struct landing_status status;
	struct mailbox mailbox;
	struct fork_gate gate;
	struct courier courier;
};

#endif
