#include "libattach/watch/route.h"

#include <string.h>

#include "libattach/arch/arch.h"
#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/process/tasks.h"
#include "libattach/watch/probes.h"
#include "proto/macros.h"

static const struct {
	const char *name;
	probe_maker *make;
	enum loader_program program;
} routes[] = {
	[ROUTE_UPROBE_MULTI] = { "uprobe_multi", probes_make_multi, PROGRAM_MULTI },
	[ROUTE_UPROBE] = { "uprobe", probes_make_uprobes, PROGRAM_UPROBE },
	[ROUTE_BREAKPOINT] = { "breakpoint", probes_make_breakpoints, PROGRAM_BREAKPOINT },
	[ROUTE_SNAPSHOTS] = { "snapshots" },
	[ROUTE_TRACEPOINTS] = { "tracepoints" },
};

const char *route_name(enum route route)
{
	return routes[route].name;
}

enum loader_program route_program(enum route route)
{
	return routes[route].make ? routes[route].program : PROGRAM_COUNT;
}

struct latt_error *route_parse(const char *name, enum route *ret)
{
	for (*ret = ROUTE_SNAPSHOTS; *ret != ROUTE_ANY; --*ret)
		if (name && strcmp(name, routes[*ret].name) == 0)
			return NULL;
	return name ? error_create(LATT_ERROR_INVALID,
				   "'%s' is not a route; use uprobe_multi, uprobe, breakpoint or "
				   "snapshots",
				   name)
		    : NULL;
}

static struct latt_error *try_route(const struct probe_request *request, enum route route,
				    struct descriptors *ret)
{
	struct latt_error *error = routes[route].make(request, ret);
	if (error)
		descriptors_close(ret);
	return error;
}

// A debugger may set a breakpoint on any instruction, and step over it. And a uprobe belongs to one
// thread, which only the main one is likely to outlast. Hardware breakpoints mind neither.
static bool suits_uprobes(const struct latt_process *process)
{
	AUTO_FREE char *status = task_read_status(process, process->live_tid);
	return status && !file_field_number(status, "TracerPid", 10, 0) &&
	       !arch_has_shadow_stack(status) && process->live_tid == process->pid;
}

struct latt_error *route_arm(struct kernel *kernel, const struct loader *loader, uint64_t r_brk,
			     enum route *route, struct descriptors *ret)
{
	static const enum route orders[][3] = {
		[true] = { ROUTE_UPROBE_MULTI, ROUTE_UPROBE, ROUTE_BREAKPOINT },
		[false] = { ROUTE_BREAKPOINT, ROUTE_UPROBE_MULTI, ROUTE_UPROBE },
	};
	const struct probe_request request = { kernel, loader, r_brk };
	if (*route != ROUTE_ANY)
		return try_route(&request, *route, ret);
	const enum route *order = orders[suits_uprobes(loader->process)];
	struct latt_error *kept = NULL;
	FOR_EACH (each, order, ARRAY_SIZE(orders[0])) {
		struct latt_error *error = try_route(&request, *each, ret);
		// Of several failures, that of the route which most kernels have says the most.
		if (!error || *each == ROUTE_UPROBE) {
			latt_error_destroy(kept);
			kept = error;
		} else {
			latt_error_destroy(error);
		}
		if (!error) {
			*route = *each;
			return NULL;
		}
	}
	return kept;
}
