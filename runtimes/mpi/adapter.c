// The program's MPI calls, each once, whatever PMPI tool it has. We only hook, so that tool sees
// what it would without us.
//
// A call is seen as MPI_Send on its way to the library or to a tool's. Where it passes no slot of
// that name, because a tool is linked into the program or it comes from Open MPI's Fortran
// bindings, it is seen as PMPI_Send. So we hook both, and count what is outermost.
#include <string.h>

#include "agent/loader/libraries.h"
#include "agent/runtimes/adapter.h"
#include "agent/runtimes/names.h"
#include "agent/runtimes/spans.h"
#include "libattach/core/relocations.h"
#include "proto/macros.h"
#include "proto/strings.h"

#define MAX_LINKED_WRAPPERS 1024

// The PMPI tool that is linked into the program.
static struct {
	uint64_t start, end; // Of the program.
	_Atomic size_t count;
	struct linked_wrapper {
		uint64_t start, size;
		uint16_t name;
	} wrappers[MAX_LINKED_WRAPPERS];
} linked;

// The linker exports each, since the MPI library has a function of that name too.
static bool note_wrapper(void *context, const struct relocation *relocation)
{
	const struct library *program = context;
	const char *import = (const char *)relocation->name;
	if (!has_prefix(import, "PMPI_"))
		return true;
	struct linked_wrapper *wrapper = &linked.wrappers[linked.count];
	wrapper->start =
		elf_symbol_find(&own_memory, &program->dynamic, import + 1, &wrapper->size);
	wrapper->name = name_of_text(import + 1);
	linked.count += wrapper->start != 0;
	return linked.count < MAX_LINKED_WRAPPERS;
}

static void find_linked_tool(void)
{
	struct library *program = library_after(NULL);
	if (linked.end || !program)
		return;
	linked.start = program->object->start;
	linked.end = program->object->end;
	relocations_walk(&own_memory, &program->dynamic, note_wrapper, program);
}

// That tool calls PMPI functions for its own ends too: those that it does not wrap, and from the
// wrapper of another. A wrapper may pass its call on through a helper or by a jump, so the call
// that counts can come from anywhere else.
static bool is_tools_own(const struct latt_call *call, uint16_t name)
{
	uint64_t caller = (uint64_t)call->caller;
	if (*call->function != 'P' || !linked.count || caller < linked.start ||
	    caller >= linked.end)
		return false;
	bool wrapped = false;
	FOR_EACH (wrapper, linked.wrappers, linked.count) {
		if (caller - wrapper->start < wrapper->size)
			return wrapper->name != name;
		wrapped |= wrapper->name == name;
	}
	return !wrapped;
}

// The Fortran bindings convert each handle by a call.
static bool converts_handle(const char *function)
{
	const char *suffix = function + strlen(function) - strlen("_f2c");
	return strcmp(suffix, "_f2c") == 0 || strcmp(suffix, "_c2f") == 0;
}

static void enter(struct latt_tool *none, struct latt_call *call, void *context)
{
	if (span_find(LATT_EVENT_MPI_CALL, SPAN_ANY_KEY) || converts_handle(call->function))
		return;
	uint16_t name = name_of_text(call->function + (*call->function == 'P'));
	call->data = !is_tools_own(call, name);
	if (call->data)
		span_begin((struct span){ LATT_EVENT_MPI_CALL, name, .code = call->caller }, 0);
}

static void leave(struct latt_tool *none, struct latt_call *call, void *context)
{
	if (call->data)
		span_end(LATT_EVENT_MPI_CALL, SPAN_ANY_KEY, call->returned);
}

static struct wrap wraps[] = {
	{ "MPI_*,PMPI_*",
	  "*",
	  { .enter = enter, .leave = leave },
	  .other_than = "libmpi.*,libmpich.*,mca_*" },
	{ 0 },
};

// It is never initialised for a tool: the program's own MPI_Init would then fail.
static const struct runtime_adapter mpi = {
	.name = "mpi",
	.init_calls = "MPI_Init,MPI_Init_thread,PMPI_Init,PMPI_Init_thread",
	.fini_calls = "MPI_Finalize,PMPI_Finalize",
	.kinds = { LATT_EVENT_MPI_CALL },
	.wraps = wraps,
	.prepare = find_linked_tool,
};
RUNTIME_ADAPTER(mpi);
