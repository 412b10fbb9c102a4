// The ways to have the kernel run our pass whenever one process's loader calls r_brk.
#pragma once

#include "libattach/loader/loader.h"
#include "libattach/watch/kernel.h"

enum route {
	ROUTE_ANY,
	ROUTE_UPROBE_MULTI,
	ROUTE_UPROBE,
	ROUTE_BREAKPOINT,
	ROUTE_SNAPSHOTS,
	ROUTE_TRACEPOINTS, // All that a program with no loader needs.
};

const char *route_name(enum route route);
// As kernel_init() takes it.
enum loader_program route_program(enum route route);
// NULL is ROUTE_ANY.
struct latt_error *route_parse(const char *name, enum route *ret);

// If not, they are the last resort.
bool route_suits_uprobes(const struct latt_process *process);

// `*route` is the one to take, or ROUTE_ANY for the best that works, and is set to the one taken.
// The probes last until their descriptors are closed.
struct latt_error *route_arm(struct kernel *kernel, const struct loader *loader, uint64_t r_brk,
			     enum route *route, struct descriptors *ret);
