// A GPU runtime's API: each of its functions, with a chain of wrappers.
//
//     the program -> tools' wrappers -> our tracer -> the adapter's wrapper -> what was there
//
// The list of functions is the library's own list of exports. One that the runtime sends through a
// table is caught in that table, at the entry that its own code names; so no layout is assumed, and
// a profiler that is there already stays behind us. Any other is caught in its callers' GOTs.
//
// All of this needs the loader's lock.
#pragma once

#include "agent/patch/slot_patch.h"
#include "agent/runtimes/adapter.h"
#include "agent/wrap/wraps.h"
#include "cpu_tables.h"

#define GPU_API_MAX_TABLES 2
#define GPU_API_TEXT_SIZE 512

// It lasts for good, since a thread may be anywhere in its chain.
struct gpu_function {
	const char *runtime, *name, *symbol;
	void *address;
	struct gpu_function *older;

	void **slot; // In the runtime's table; or NULL.
	struct slot_chain chain;
	struct slot_link tracer, adapter;
	void *_Atomic after_tracer;
	struct tool_link **tool_links; // For tool_tables.c: one for each place, or NULL.

	struct wrap wrap;
	bool handed_out;	  // By the runtime, as a pointer, which may outlast us.
	struct slot_chain beyond; // Its head goes on to what the GOT held.
};

struct gpu_table {
	struct cpu_table_source source;
	char *base;
	size_t header_size, size;
};

struct gpu_api {
	// The adapter sets these.
	const char *pattern; // Of the symbols that make up the API.
	unsigned type;	     // The LATT_API_* by which tools ask for it, or 0.
	size_t table_count;
	struct gpu_table tables[GPU_API_MAX_TABLES];
	const void *hsa_root;

	size_t count, capacity;
	struct gpu_function **functions;
	uint64_t served; // A bit for the place of each tool that has had its tables.
	char refused[GPU_API_TEXT_SIZE]; // Names the functions that are left alone, and says why.
};

// Lists the functions, and sets runtime->api. Returns NULL, or why it failed.
const char *gpu_api_open(struct runtime *runtime, const struct gpu_api *wanted);
// NULL if it has no such function, or that is refused.
struct gpu_function *gpu_api_find(const struct gpu_api *api, const char *name);
// Adds the adapter's own wrapper. `next` is as for latt_wrap().
void gpu_function_wrap(struct gpu_function *function, void *wrapper, void *next);
// For a function that the runtime does not export but hands out. Returns what the program is to get
// in its place, which is traced whenever the runtime is followed.
void *gpu_api_hand_out(struct runtime *runtime, const char *name, void *address);
// Sends the program's calls through the chains.
void gpu_api_connect(struct gpu_api *api);
// Accepts a runtime that has none.
void gpu_api_close(struct runtime *runtime, bool mapped);
