// The `calls` tool: an event for each call between libraries, and at the end a summary by function.
//
//   match=MPI_*+PMPI_*   the functions
//   in=libapp.so+app     just the calls that these libraries make
//   summary              no events, only the summary
#include <lateattach/tool.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "tools/pattern.h"

#define MAX_FUNCTIONS 16384 // Twice as many as can be wrapped.
#define NAME_SIZE 1024
#define NAMES_SIZE ((size_t)8 << 20)

const struct latt_tool_info latt_tool_info = { sizeof(latt_tool_info), LATT_TOOL_MULTIPLE };

struct function {
	_Alignas(64) const char *_Atomic symbol;
	const char *_Atomic name;
	_Atomic int64_t count, returned, total_ns, longest_ns;
};

struct calls {
	bool sends_events;
	_Atomic size_t count, names_used;
	struct function *_Atomic used[MAX_FUNCTIONS];
	struct function functions[MAX_FUNCTIONS];
	char names[NAMES_SIZE];
};

static const char *readable_name(struct latt_tool *tool, struct calls *calls, const char *symbol)
{
	char buffer[NAME_SIZE];
	const char *name = latt_tool_demangle(tool, symbol, buffer, sizeof(buffer), 0);
	size_t size = name == buffer ? strlen(name) + 1 : 0;
	size_t at = atomic_fetch_add(&calls->names_used, size);
	return size && at + size <= NAMES_SIZE ? memcpy(calls->names + at, name, size) : symbol;
}

// A symbol has one address for good, however many versions and copies of the function there are.
static struct function *find_function(struct latt_tool *tool, struct calls *calls,
				      const char *symbol)
{
	for (size_t probe = 0; probe < MAX_FUNCTIONS; probe++) {
		struct function *function =
			&calls->functions[((uintptr_t)symbol / 32 + probe) % MAX_FUNCTIONS];
		const char *found = NULL;
		if (atomic_compare_exchange_strong(&function->symbol, &found, symbol)) {
			function->name = readable_name(tool, calls, symbol);
			calls->used[calls->count++] = function;
		}
		if (!found || found == symbol)
			return function;
	}
	return NULL;
}

static void enter(struct latt_tool *tool, struct latt_call *call, void *context)
{
	if (!*call->function_data)
		*call->function_data = find_function(tool, context, call->function);
	struct function *function = *call->function_data;
	if (function)
		function->count++;
	call->data = (uint64_t)latt_now_ns(tool);
}

static void leave(struct latt_tool *tool, struct latt_call *call, void *context)
{
	const struct calls *calls = context;
	struct function *function = *call->function_data;
	int64_t start_ns = (int64_t)call->data;
	int64_t duration_ns = call->returned ? latt_now_ns(tool) - start_ns : LATT_UNKNOWN;
	if (function && call->returned) {
		function->returned++;
		function->total_ns += duration_ns;
		for (int64_t longest = function->longest_ns; longest < duration_ns;)
			atomic_compare_exchange_weak(&function->longest_ns, &longest, duration_ns);
	}
	const char *name = function && function->name ? function->name : call->function;
	if (!calls->sends_events)
		return;
	// Clearing the whole union would be slow, and only this member of it is read.
	struct latt_event event;
	memset(&event, 0, offsetof(struct latt_event, call));
	event.kind = LATT_EVENT_CALL;
	event.time_ns = start_ns;
	event.call.function = name;
	event.call.tid = call->tid;
	event.call.duration_ns = duration_ns;
	latt_forward(tool, &event);
}

int latt_tool_init(struct latt_tool *tool)
{
	char functions[PATTERN_SIZE], libraries[PATTERN_SIZE];
	const char *match = pattern_from_option(latt_option(tool, "match"), functions);
	const char *in = pattern_from_option(latt_option(tool, "in"), libraries);
	if (!match) {
		latt_log(tool, "name the functions, as in calls:match=MPI_*");
		return -1;
	}
	struct calls *calls = mmap(NULL, sizeof(*calls), PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (calls == MAP_FAILED) {
		latt_log(tool, "the process has no memory to spare");
		return -1;
	}
	tool->data = calls;
	calls->sends_events = !latt_option(tool, "summary");
	int error =
		pattern_explain(tool, match, latt_hook(tool, match, in, enter, leave, calls, 0));
	if (error)
		munmap(calls, sizeof(*calls));
	return error;
}

static int by_time(const void *left, const void *right)
{
	const struct function *a = *(struct function *const *)left,
			      *b = *(struct function *const *)right;
	return a->total_ns != b->total_ns ? (a->total_ns < b->total_ns ? 1 : -1)
					  : strcmp(a->name, b->name);
}

void latt_tool_fini(struct latt_tool *tool)
{
	struct calls *calls = tool->data;
	qsort((void *)calls->used, calls->count, sizeof(calls->used[0]), by_time);
	for (size_t i = 0; i < calls->count; i++) {
		const struct function *function = calls->used[i];
		bool timed = function->returned;
		const struct latt_field fields[] = {
			{ "function", LATT_FIELD_STRING, .string = function->name },
			{ "count", LATT_FIELD_INT, .integer = function->count },
			{ "returned", LATT_FIELD_INT, .integer = function->returned },
			{ "total_ns", LATT_FIELD_INT,
			  .integer = timed ? function->total_ns : LATT_UNKNOWN },
			{ "longest_ns", LATT_FIELD_INT,
			  .integer = timed ? function->longest_ns : LATT_UNKNOWN },
		};
		latt_emit(tool, "summary", fields, sizeof(fields) / sizeof(fields[0]));
	}
	munmap(calls, sizeof(*calls));
}
