// What is set up so that it works against itself, and the core that a process is pinned to.
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "libattach/base/cpus.h"
#include "libattach/base/scope.h"
#include "libattach/inspect/inspection.h"
#include "proto/macros.h"

#define MAX_CONFLICTS 3

// To be freed. NULL unless they are of one core, and there are others to be had.
static char *name_core(struct ranges *cpus)
{
	if (!cpus->count || ranges_size(cpus) >= sysconf(_SC_NPROCESSORS_ONLN))
		return NULL;
	AUTO_RANGES struct ranges siblings = cpus_of_core(cpus->each->first);
	AUTO_RANGES struct ranges elsewhere = ranges_without(cpus, &siblings);
	return elsewhere.count ? NULL : ranges_text(cpus);
}

static void add(struct inspection *inspection, const char *kind, const char *detail)
{
	struct latt_snapshot *snapshot = inspection->snapshot;
	const struct latt_conflict conflict = { kind, pool_copy_text(inspection->pool, detail) };
	((const struct latt_conflict **)snapshot->conflicts)[snapshot->conflict_count++] =
		pool_copy(inspection->pool, &conflict, sizeof(conflict));
}

static const char *path_of(const struct latt_runtime *runtime)
{
	return runtime->library && runtime->library->path ? runtime->library->path : "a library";
}

static void find_twins(struct inspection *inspection, const char *name, const char *title)
{
	const struct latt_runtime *first = NULL;
	FOR_EACH (each, inspection->snapshot->runtimes, inspection->snapshot->runtime_count) {
		if (strcmp((*each)->name, name) != 0)
			continue;
		first = first ?: *each;
		if ((*each)->library == first->library)
			continue;
		char detail[1024];
		snprintf(detail, sizeof(detail), "two %s runtimes are loaded: %s and %s", title,
			 path_of(first), path_of(*each));
		add(inspection, "two_runtimes", detail);
		return;
	}
}

static bool is_pinned_to(pid_t tid, struct ranges *cpus)
{
	AUTO_RANGES struct ranges own = { 0 };
	cpus_add_allowed(&own, tid);
	AUTO_RANGES struct ranges elsewhere = ranges_without(&own, cpus);
	return own.count && !elsewhere.count;
}

// A launcher that binds each rank to a core leaves its OpenMP threads to take turns there.
static void find_crowded_team(struct inspection *inspection, struct ranges *cpus)
{
	const struct latt_snapshot *snapshot = inspection->snapshot;
	uint32_t team = 1;
	FOR_EACH (thread, snapshot->threads, snapshot->thread_count)
		team += (*thread)->role && strcmp((*thread)->role, "openmp") == 0 &&
			is_pinned_to((*thread)->tid, cpus);
	if (team <= ranges_size(cpus))
		return;
	char detail[64];
	snprintf(detail, sizeof(detail), "%u OpenMP threads are pinned to one core", team);
	add(inspection, "shared_core", detail);
}

void inspect_conflicts(struct inspection *inspection)
{
	struct latt_snapshot *snapshot = inspection->snapshot;
	AUTO_RANGES struct ranges cpus = { 0 };
	cpus_add_allowed(&cpus, snapshot->pid);
	AUTO_FREE char *core = name_core(&cpus);
	snapshot->core = pool_copy_text(inspection->pool, core);
	if (snapshot->runtimes)
		snapshot->conflicts =
			POOL_ARRAY(inspection->pool, const struct latt_conflict *, MAX_CONFLICTS);
	if (!snapshot->conflicts)
		return;
	find_twins(inspection, "openmp", "OpenMP");
	find_twins(inspection, "mpi", "MPI");
	if (core)
		find_crowded_team(inspection, &cpus);
}
