// The target's end of the mailbox: waiting for requests, and those that bring libraries in. The
// helper and the agent each run one, on our only thread.
#pragma once

#include <stdbool.h>

#include "libattach/core/loader_guard.h"
#include "proto/mailbox.h"

#define COURIER_MAX_DEPENDENCIES 256

struct courier {
	struct mailbox *mailbox;
	struct loader_guard guard;
	struct mailbox_request request; // Our checked copy.
	uint64_t copy_count;
	const char *loading; // The name that courier_load() is busy with, or NULL.
	void *(*dlmopen)(long namespace_id, const char *path, int mode); // NULL until OP_ISOLATE.

	// The visit in progress, and what must be undone when it ends.
	uint64_t visit; // 0 between visits.
	int64_t lease_end_ns;
	int memfd;
	uint64_t memfd_inode; // 0 if there is no memfd.
	size_t dependency_count;
	void *dependencies[COURIER_MAX_DEPENDENCIES];
};

// Starts serving on this thread, and gives the first request one lease's time to come.
void courier_open(struct courier *courier, struct mailbox *mailbox,
		  const struct loader_guard *guard);
void courier_close(struct courier *courier);

// Sleeps until the doorbell rings, the lease ends or `deadline_ns` (0 for none) passes. It does not
// sleep if a request is waiting or `has_work`, which may be NULL, says so. Either way it leaves all
// other signals blocked.
void courier_wait(struct courier *courier, int64_t deadline_ns, bool (*has_work)(void));

// Takes the waiting request, if any, into `courier->request`. Each must then be answered.
bool courier_take(struct courier *courier);
void courier_answer(struct courier *courier);
// Makes the coming answer an error. `detail` may be NULL.
void courier_fail(struct courier *courier, long error, const char *text, const char *detail);

// Carries out the request if it is one that the helper and the agent share; else returns false.
bool courier_handle(struct courier *courier);

bool courier_in_visit(const struct courier *courier);
bool courier_lease_is_over(const struct courier *courier);
void courier_end_visit(struct courier *courier);

// Makes the visit's memfd and puts its descriptor and inode in the answer, or fails the request.
bool courier_make_memfd(struct courier *courier, const char *name, bool executable);

// As OP_LOAD, from inside the loader guard. Returns NULL if it has failed the request.
struct link_map *courier_load(struct courier *courier, int64_t namespace_id, const char *name,
			      uint32_t flags);

// Enters the loader guard within the request's timeout, or fails the request.
bool courier_enter_loader(struct courier *courier);
