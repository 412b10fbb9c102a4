// What is set up so that it works against itself, and the core that a process is pinned to.
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/inspect/inspection.h"
#include "proto/macros.h"
#include "proto/ranges.h"

#define MAX_CPUS 8192
#define MAX_CONFLICTS 3

struct affinity {
	cpu_set_t sets[MAX_CPUS / CPU_SETSIZE];
};

static bool read_affinity(pid_t tid, struct affinity *ret)
{
	return sched_getaffinity(tid, sizeof(*ret), ret->sets) == 0;
}

static struct ranges read_siblings(uint32_t cpu)
{
	struct ranges siblings = { 0 };
	char text[256] = "";
	file_read_at(AT_FDCWD, text, sizeof(text),
		     "/sys/devices/system/cpu/cpu%u/topology/thread_siblings_list", cpu);
	text[strcspn(text, "\n")] = '\0';
	ranges_parse(&siblings, text);
	ranges_add(&siblings, cpu, cpu);
	return siblings;
}

// To be freed. NULL unless they are of one core, and there are others to be had.
static char *name_core(const struct affinity *affinity)
{
	AUTO_RANGES struct ranges cpus = { 0 };
	for (uint32_t cpu = 0; cpu < MAX_CPUS; cpu++)
		if (CPU_ISSET_S(cpu, sizeof(*affinity), affinity->sets))
			ranges_add(&cpus, cpu, cpu);
	if (!cpus.count || ranges_size(&cpus) >= sysconf(_SC_NPROCESSORS_ONLN))
		return NULL;
	AUTO_RANGES struct ranges siblings = read_siblings(cpus.each->first);
	AUTO_RANGES struct ranges elsewhere = ranges_without(&cpus, &siblings);
	return elsewhere.count ? NULL : ranges_text(&cpus);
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

// A launcher that binds each rank to a core leaves its OpenMP threads to take turns there.
static void find_crowded_team(struct inspection *inspection, const struct affinity *main_affinity)
{
	const struct latt_snapshot *snapshot = inspection->snapshot;
	int team = 1;
	FOR_EACH (thread, snapshot->threads, snapshot->thread_count) {
		struct affinity affinity;
		team += (*thread)->role && strcmp((*thread)->role, "openmp") == 0 &&
			read_affinity((*thread)->tid, &affinity) &&
			memcmp(&affinity, main_affinity, sizeof(affinity)) == 0;
	}
	if (team <= CPU_COUNT_S(sizeof(*main_affinity), main_affinity->sets))
		return;
	char detail[64];
	snprintf(detail, sizeof(detail), "%d OpenMP threads are pinned to one core", team);
	add(inspection, "shared_core", detail);
}

void inspect_conflicts(struct inspection *inspection)
{
	struct latt_snapshot *snapshot = inspection->snapshot;
	struct affinity affinity;
	AUTO_FREE char *core =
		read_affinity(snapshot->pid, &affinity) ? name_core(&affinity) : NULL;
	snapshot->core = pool_copy_text(inspection->pool, core);
	if (snapshot->runtimes)
		snapshot->conflicts =
			POOL_ARRAY(inspection->pool, const struct latt_conflict *, MAX_CONFLICTS);
	if (!snapshot->conflicts)
		return;
	find_twins(inspection, "openmp", "OpenMP");
	find_twins(inspection, "mpi", "MPI");
	if (core)
		find_crowded_team(inspection, &affinity);
}
