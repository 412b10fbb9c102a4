// One run of latt_inspect(): what its parts share. Each part fills in its share of the snapshot,
// and notes what it could not learn. One that runs out of memory just returns: the pool knows.
#pragma once

#include "libattach/base/pool.h"
#include "libattach/inspect/memory_facts.h"
#include "libattach/threads/threads.h"
#include "libattach/visit/presence.h"

// What is known of a start routine or a destructor.
struct function {
	uint64_t address;
	const char *name;
	const struct library *library;
	const char *role; // Of a thread that starts there.
};

struct inspection {
	struct latt_snapshot *snapshot;
	struct pool *pool;
	uint64_t parts; // Those that were asked for.
	struct loader loader;
	struct modules modules;
	enum thread_source thread_source;
	struct threads_reading reading;
	struct memory_facts memory_facts;
	struct presence presence;

	struct latt_library *libraries; // One for each of the loader's, filled in on first use.
	struct library_notes {
		bool is_described, has_runtime;
	} * library_notes;	// Likewise.
	struct threads threads; // Empty unless threads or memory were asked for.
	struct latt_thread
		*thread_views; // One for each of those; NULL unless threads were asked for.
	size_t function_count;
	struct function *functions;
};

#define MAX_GAPS 24
PRINTF_LIKE(3)
void inspection_note_gap(struct inspection *inspection, const char *part, const char *format, ...);

// Why glibc's private structures cannot be read in this process, or NULL if they can.
const char *inspection_why_no_glibc(const struct inspection *inspection);

// Accepts NULL.
const struct latt_library *inspection_library(struct inspection *inspection,
					      const struct library *library);
struct function inspection_function(struct inspection *inspection, uint64_t address);

void inspect_program(struct inspection *inspection);
// The one pass over every library's headers. It comes before the namespaces and the runtimes.
void inspect_libraries(struct inspection *inspection);
void inspect_namespaces(struct inspection *inspection);
void inspect_gpu(struct inspection *inspection);
struct latt_error *inspect_threads(struct inspection *inspection);
// These come after the threads, to which they add.
void inspect_tls(struct inspection *inspection);
void inspect_keys(struct inspection *inspection);
// Unless they were asked for, it only gives the roles that they announce.
void inspect_runtimes(struct inspection *inspection);
// Whether that would find anything in the library. Few have one, so the finds are not kept.
bool inspection_has_runtime(struct inspection *inspection, const struct library *library);
// This comes after the threads, whether or not they are shown.
struct latt_error *inspect_memory(struct inspection *inspection);
// This comes after the runtimes and the threads.
void inspect_conflicts(struct inspection *inspection);
