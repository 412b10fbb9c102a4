// One run of latt_print(): what its parts share. A part that runs out of memory goes on as best it
// can: the pool knows.
#pragma once

#include "libattach/print/expression.h"
#include "libattach/symbols/modules.h"

struct printing {
	struct latt_printout *printout;
	struct pool *pool;
	struct latt_print_opts opts;
	int64_t deadline_ns, download_deadline_ns;
	struct loader loader;
	struct modules modules;
	const struct library *agent; // NULL if none was ever loaded.
	void *types;		     // Those made so far, by their DIE; for tsearch().

	const struct library *library;	  // Of the first name in the expression.
	struct latt_snapshot *snapshot;	  // NULL until threads are needed.
	const struct latt_thread *thread; // Whose variables are meant. NULL until one is used.
	size_t room;			  // How much more may be shown, in bytes.
};

// A reason is noted once, however often it holds.
PRINTF_LIKE(3)
void printing_note_gap(struct printing *printing, const char *part, const char *format, ...);

// In the pool; "" if that has failed.
PRINTF_LIKE(2) const char *printing_format(struct printing *printing, const char *format, ...);

// Notes a gap if it is.
bool printing_is_late(struct printing *printing);

// Whether it is our agent or a tool, and so no part of the program.
bool printing_is_ours(const struct printing *printing, const struct library *library);

// The last part of its path.
const char *library_short_name(const struct library *library);

// thread_local.c
struct latt_error *printing_read_threads(struct printing *printing);
// Reads the threads, and sets `thread` to the one that was asked for, or else the first.
struct latt_error *printing_choose_thread(struct printing *printing);
// Where that thread has the library's thread-local variables.
struct latt_error *printing_find_block(struct printing *printing, const struct library *library,
				       uint64_t *ret);

// place.c
// "name" or "name+8", demangled; or NULL.
const char *place_symbol(struct printing *printing, uint64_t address);
struct latt_error *place_describe(struct printing *printing, uint64_t address,
				  const struct latt_place **ret);

// complete.c
void complete_expression(struct printing *printing, const char *text);
