// How the engine asks a thread of ours inside the target to do something.
//
// The mailbox is private memory of the target, so only someone with ptrace rights can write a
// request. The engine then rings the doorbell and reads the reply. An agent cannot be unloaded, so
// everything in this file and in descriptor.h is frozen for each PROTOCOL_VERSION.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "proto/hash.h"

#define PROTOCOL_VERSION 1

// glibc's SIGSETXID. Of all signals only this one is sure to have a handler in a threaded process,
// and that handler ignores what did not come from the process's own tgkill. So ringing it at our
// thread ends a sleep and does nothing else, and we need neither a descriptor nor a handler.
#define DOORBELL_SIGNAL 33

// A visit is one engine's run of requests. It ends after this long without one, and whatever it
// left half done is undone.
#define VISIT_LEASE_MS 2000

enum mailbox_op {
	OP_HELLO = 1, // Begins a visit.
	OP_PING,      // Renews the lease.
	OP_BYE,	      // Ends the visit. Reply: whether the thread will now exit.
	OP_STAT,      // Opens the path in `text`. Reply: device, inode.
	OP_MEMFD,     // Makes the visit's memfd, named `text`. Reply: descriptor, inode.
	OP_LOAD,      // Loads the path in `text` under LOAD_* flags, into namespace args[0].
		      // Reply: handle, bias.

	// The helper alone.
	OP_ENTER_AGENT, // Hands the thread to the function at args[0].

	// The agent alone.
	OP_OPEN,     // Opens the visit's attachment under OPEN_* flags. `text` is an agent_setup.
		     // Reply: the channel's descriptor and inode, unless only OPEN_KEEP is given.
	OP_ADD_TOOL, // Adds the library with handle args[0]. `text` is name, NUL, options.
	OP_START,    // Initialises and starts the visit's tools, and ends the visit.
		     // Reply, on failure: which one failed, counting from 1 as they were added.
		     // Else 0, and the address of a thread_roll if a tool wants each thread.
	OP_REMOVE,   // Finishes the tool named `text`, or all if that is empty.
		     // Reply: a bit for each one's place in agent_state.tools.
	OP_ISOLATE,  // Readies our namespace args[0], or a new one for 0. `text` is an agent_setup.
		     // Reply: its id.
	OP_THREADS_TRIED, // `text` has args[0] thread_excuses. With fewer than fit, it is the last.
};

enum {
	LOAD_MEMFD = 1 << 0,	  // Load the visit's memfd instead, and show it as `text`.
	LOAD_DEPENDENCY = 1 << 1, // Drop our reference when the visit ends.
	LOAD_RESIDENT = 1 << 2,	  // Never unload it.
};

// A copy is loaded by a long path that begins with the first, and then renamed to the second.
#define MEMFD_PATH_PREFIX "/proc/thread-self/./"
#define MEMFD_NAME_PREFIX "memfd:"

enum {
	OPEN_KEEP = 1 << 0,    // Add to the attachment that outlives its clients.
	OPEN_READ_ON = 1 << 1, // Become that attachment's reader.
	OPEN_EXACT = 1 << 2,   // Producers wait a while for room rather than drop.
	OPEN_FOLLOW = 1 << 3,  // Children and execs post notices on its board.
};

enum {
	REMOVE_KEPT = 1 << 0, // Only among the tools that outlive their clients.
};

#define MAILBOX_TEXT_SIZE 6144

// The threads that the engine is to borrow, in the target's numbering.
struct thread_roll {
	uint64_t entry; // What each is to run. It is entered as the landing is.
	uint64_t count;
	int32_t tids[];
};

// Why one of those was not reached.
struct thread_excuse {
	int32_t tid;
	char reason[252];
};
#define MAX_EXCUSES (MAILBOX_TEXT_SIZE / sizeof(struct thread_excuse))

struct mailbox_request {
	uint64_t checksum; // Of all that follows: the engine's write is not atomic.
	uint64_t token;	   // Unique to this request.
	uint64_t visit;
	uint32_t op;
	uint32_t flags;
	uint64_t timeout_ms; // For taking the loader's lock.
	uint64_t args[1];
	char text[MAILBOX_TEXT_SIZE];
};

struct mailbox_reply {
	int64_t error; // 0, or an errno value that `text` explains.
	uint64_t values[3];
	char text[1024];
};

struct mailbox_status {
	_Atomic uint64_t taken;	   // The token of the last request that was begun.
	_Atomic uint64_t answered; // The token that `reply` belongs to.
	_Atomic int64_t tid;	   // Who serves the mailbox, in the target's numbering, or 0.
};

struct mailbox {
	struct mailbox_status status;
	struct mailbox_reply reply;
	struct mailbox_request request;
};

static inline uint64_t mailbox_checksum(const struct mailbox_request *request)
{
	return hash_bytes(0, &request->token, sizeof(*request) - sizeof(request->checksum));
}
