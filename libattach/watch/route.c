#include "libattach/watch/route.h"

#include <string.h>

#include "arch/engine.h"
#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/broker/client.h"
#include "libattach/probes/probes.h"
#include "libattach/process/tasks.h"
#include "proto/macros.h"

static const struct {
	const char *name;
	enum loader_program program;
} routes[] = {
	[ROUTE_ANY] = { NULL, PROGRAM_COUNT },
	[ROUTE_UPROBE_MULTI] = { "uprobe_multi", PROGRAM_MULTI },
	[ROUTE_UPROBE] = { "uprobe", PROGRAM_UPROBE },
	[ROUTE_BREAKPOINT] = { "breakpoint", PROGRAM_BREAKPOINT },
	[ROUTE_SNAPSHOTS] = { "snapshots", PROGRAM_COUNT },
	[ROUTE_TRACEPOINTS] = { "tracepoints", PROGRAM_COUNT },
};

const char *route_name(enum route route)
{
	return routes[route].name;
}

enum loader_program route_program(enum route route)
{
	return routes[route].program;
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

// The kernel accepts a probe that it then does not place, as in a page that the process has
// changed.
static struct latt_error *check_placed(const struct latt_process *process, uint64_t r_brk,
				       const struct sites *sites)
{
	FOR_EACH (distance, sites->distances, sites->count)
		if (!arch_is_trap(&process->reader, r_brk - *distance))
			return error_create(
				LATT_ERROR_UNSUPPORTED,
				"the kernel did not place our uprobes in process %d; use "
				"--via breakpoint",
				process->pid);
	return NULL;
}

static struct latt_error *arm(struct kernel *kernel, const struct loader *loader, uint64_t r_brk,
			      enum loader_program which, struct sites *sites,
			      struct descriptors *ret)
{
	if (kernel->brokered)
		return broker_arm(kernel->broker, loader->process->pid, r_brk, which, sites, ret);
	if (which != PROGRAM_BREAKPOINT)
		TRY(sites_init(sites, loader, r_brk));
	const struct probe_request request = { &kernel->programs, loader->process, r_brk, sites };
	return probes_make(&request, which, ret);
}

static struct latt_error *try_route(struct kernel *kernel, const struct loader *loader,
				    uint64_t r_brk, enum route route, struct descriptors *ret)
{
	struct sites sites = { .fd = -1 };
	struct latt_error *error = arm(kernel, loader, r_brk, route_program(route), &sites, ret);
	if (!error)
		error = check_placed(loader->process, r_brk, &sites);
	sites_deinit(&sites);
	if (error)
		descriptors_close(ret);
	return error;
}

// A debugger may set a breakpoint on any instruction, and step over it. And a uprobe belongs to one
// thread, which only the main one is likely to outlast. Hardware breakpoints mind neither.
bool route_suits_uprobes(const struct latt_process *process)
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
	if (*route != ROUTE_ANY)
		return try_route(kernel, loader, r_brk, *route, ret);
	const enum route *order = orders[route_suits_uprobes(loader->process)];
	struct latt_error *kept = NULL;
	FOR_EACH (each, order, ARRAY_SIZE(orders[0])) {
		struct latt_error *error = try_route(kernel, loader, r_brk, *each, ret);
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
