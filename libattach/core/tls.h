// Thread-local storage and pthread keys.
#pragma once

#include "libattach/core/thread_list.h"

struct tls_module {
	uint64_t id;
	uint64_t link_map;
	uint64_t static_offset; // 0 if its blocks are dynamic.
	uint64_t generation;	// When the id was given to this library.
};

// Fills in each module's generation. One whose id the loader has not published yet, or has given
// to another library since, gets a generation that no thread has reached.
bool tls_read_generations(const struct reader *reader, const struct glibc_layout *layout,
			  struct tls_module *modules, size_t count);

#define DTV_UNALLOCATED UINT64_MAX
struct dtv_entry {
	uint64_t value;
	uint64_t unused;
};

// Copies a thread's DTV up to `max_id` into `dtv`, which has room for max_id + 2 entries.
bool tls_read_dtv(const struct reader *reader, const struct thread_entry *thread, uint64_t max_id,
		  struct dtv_entry *dtv);

// The thread's block of a module, or 0 if none is allocated.
uint64_t tls_block(const struct thread_entry *thread, const struct dtv_entry *dtv,
		   const struct tls_module *module);

// The bytes left for initial-exec TLS in libraries loaded from now on, or -1.
int64_t tls_spare_static(const struct reader *reader, const struct glibc_layout *layout);

// An entry of __pthread_keys, or of a thread's values. Each create and delete adds 1 to `sequence`,
// and a thread's value counts only if it was set under the key's present sequence.
struct key_slot {
	uint64_t sequence;
	uint64_t value; // The destructor, or the thread's value.
};

static inline bool key_in_use(uint64_t sequence)
{
	return sequence & 1;
}

typedef void key_value_visitor(void *context, uint32_t key, uint64_t value);

// Visits the values that a thread has set, given a copy of all GLIBC_KEYS keys.
bool keys_walk_values(const struct reader *reader, const struct thread_entry *thread,
		      const struct key_slot *keys, key_value_visitor *visit, void *context);
