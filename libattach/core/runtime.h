// Recognising a runtime such as MPI or OpenMP in a library, and reading its version and state.
// No code runs. Each runtime has its rows in runtimes/NAME/rows.c.
#pragma once

#include <lateattach/event.h>

#include "libattach/core/link_map.h"
#include "proto/macros.h"

#define RUNTIME_VERSION_SIZE 32

// The library that a row is asked about.
struct runtime_image {
	const struct reader *reader;
	const struct glibc_layout *layout;
	const char *path; // NULL if it is unknown.
	struct link_entry entry;
	struct elf_dynamic dynamic;
	uint64_t program; // The link map that may hold copies of its variables, or 0.
	bool (*is_readable)(uint64_t address); // Of its page. NULL if a bad read is no crash.
};

// What is learnt once.
struct runtime_facts {
	char version[RUNTIME_VERSION_SIZE]; // "" if it is unknown.
	uint64_t state_at;		    // The row's own: where it reads the state.
};

// What holds while it is initialised.
struct runtime_run {
	int64_t rank, size; // Or LATT_UNKNOWN.
	uint64_t api;	    // Or 0.
};

struct runtime_row {
	const char *name;	    // What users call it. NULL ends a list.
	const char *implementation; // Tells the rows of one list apart.
	// A function that it exports. Not a variable: a program that uses one defines it too.
	const char *mark;
	// How its file name begins, if others define the mark as well; else NULL.
	const char *stem;
	// Either may be NULL. The library is relocated. Check each address that comes from its data
	// with runtime_owns(): in the agent a bad one is a crash.
	void (*describe)(const struct runtime_image *image, struct runtime_facts *ret);
	enum latt_runtime_state (*state)(const struct runtime_image *image,
					 const struct runtime_facts *facts);
	// `state` walks the link map, so the agent calls it only with the loader's lock.
	bool reads_other_libraries;
	bool version_in_file_name; // Only there, as in libamdhip64.so.6.3.42134.
	// May be NULL. It sets what it can learn.
	void (*run)(const struct runtime_image *image, const struct runtime_facts *facts,
		    struct runtime_run *ret);
};

// A runtime joins by naming its list of rows here. The linker gathers them.
#define RUNTIME_ROWS(rows) GATHERED_ADD(runtime_rows, struct runtime_row, rows)
GATHERED_DECLARE(runtime_rows, struct runtime_row);
#define RUNTIME_KIND_COUNT GATHERED_COUNT(runtime_rows)
#define FOR_EACH_RUNTIME_KIND(rows) FOR_EACH (rows, __start_runtime_rows, RUNTIME_KIND_COUNT)

// Fills in `dynamic`, given the members before it.
bool runtime_image_read(struct runtime_image *image);
// The first of one runtime's rows that fits the library, or NULL.
const struct runtime_row *runtime_find_row(const struct runtime_image *image,
					   const struct runtime_row *rows);
enum latt_runtime_state runtime_read_state(const struct runtime_row *row,
					   const struct runtime_image *image,
					   const struct runtime_facts *facts);
struct runtime_run runtime_read_run(const struct runtime_row *row,
				    const struct runtime_image *image,
				    const struct runtime_facts *facts,
				    enum latt_runtime_state state);
// From the name of its mapping, which unlike its path is never that of a link.
void runtime_version_from_file_name(const char *name, struct runtime_facts *ret);
// NULL for the states that have no name.
const char *runtime_state_name(enum latt_runtime_state state);

// For rows. Those that return an address return 0 for none.

// For a library whose constructor does all the work.
enum latt_runtime_state runtime_state_by_constructor(const struct runtime_image *image,
						     const struct runtime_facts *facts);
// The int at `state_at` picks one of the states that follow.
#define RUNTIME_PICK_STATE(image, facts, ...)                                              \
	runtime_pick_state(image, facts, (const enum latt_runtime_state[]){ __VA_ARGS__ }, \
			   ARRAY_SIZE(((const enum latt_runtime_state[]){ __VA_ARGS__ })))
enum latt_runtime_state runtime_pick_state(const struct runtime_image *image,
					   const struct runtime_facts *facts,
					   const enum latt_runtime_state *states, size_t count);

uint64_t runtime_symbol(const struct runtime_image *image, const char *name);
// The copy in the program, if that has one.
uint64_t runtime_variable(const struct runtime_image *image, const char *name);
// A private int that each of two short functions tests first.
uint64_t runtime_tested_variable(const struct runtime_image *image, const char *function,
				 const char *other_function);
// Whether the bytes lie in one of the library's segments that has all of the PF_* `rights`.
bool runtime_owns(const struct runtime_image *image, uint64_t address, size_t size,
		  uint32_t rights);
// From an exported array of characters.
void runtime_version_from_text(const struct runtime_image *image, const char *name,
			       struct runtime_facts *ret);
// From the last symbol version that is `prefix` and a number.
void runtime_version_from_symbols(const struct runtime_image *image, const char *prefix,
				  struct runtime_facts *ret);
