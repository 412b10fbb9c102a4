#include "libattach/select/roll.h"

#include <dirent.h>
#include <string.h>
#include <sys/utsname.h>

#include "libattach/base/array.h"
#include "libattach/base/scope.h"
#include "libattach/base/thread.h"
#include "proto/macros.h"
#include "proto/ranges.h"

struct resident *roll_find(const struct roll *roll, pid_t pid)
{
	return roll->count ? bsearch(&pid, roll->residents, roll->count, sizeof(struct resident),
				     array_compare_ints)
			   : NULL;
}

static bool is_ours(const char *name)
{
	return strcmp(name, "lateattach") == 0 || strcmp(name, "lateattachd") == 0 ||
	       strcmp(name, "lateattach-work") == 0;
}

// Its id becomes 0 if it has gone.
static void describe(void *residents, size_t index)
{
	struct resident *resident = (struct resident *)residents + index;
	pid_t pid = resident->visible.pid;
	struct proc_entry entry;
	resident->visible.pid = 0;
	if (!proc_entry_init(&entry, pid))
		return;
	uid_t user = proc_entry_user(&entry);
	const char *name = proc_entry_name(&entry), *program = proc_entry_program(&entry);
	proc_entry_cgroups(&entry);
	close(take_fd(&entry.directory));
	*resident = (struct resident){
		{ pid, entry.parent, entry.birth, name,
		  user == (uid_t)-1 ? LATT_UNKNOWN : (int64_t)user },
		.entry = entry,
		.part = GREATER(origin_part_of(program), origin_part_of(name)),
		.is_ours = pid == getpid() || is_ours(program) || is_ours(name),
	};
}

// Those from `first` on have only their ids so far.
static void describe_newcomers(struct roll *roll, size_t first)
{
	size_t end = roll->count;
	if (first == end)
		return;
	struct thread_job job = { end - first, describe, roll->residents + first,
				  .extra_reads = 4 };
	thread_job_start(&job);
	thread_job_finish(&job);
	roll->count = first;
	FOR_EACH (resident, roll->residents + first, end - first)
		if (resident->visible.pid)
			roll->residents[roll->count++] = *resident;
}

static struct latt_error *enrol(struct roll *roll, pid_t pid)
{
	struct resident *resident = ARRAY_APPEND(roll->residents, roll->count);
	if (!resident)
		return error_no_memory();
	*resident = (struct resident){ { pid }, .entry.directory = -1 };
	return NULL;
}

static struct latt_error *enrol_all(struct roll *roll)
{
	DIR *proc = opendir("/proc");
	if (!proc)
		return error_from_errno(errno, "cannot list the processes in /proc");
	struct latt_error *error = NULL;
	for (const struct dirent *file; !error && (file = readdir(proc));) {
		pid_t pid = (pid_t)strtol(file->d_name, NULL, 10);
		error = pid > 0 ? enrol(roll, pid) : NULL;
	}
	closedir(proc);
	describe_newcomers(roll, 0);
	return error;
}

static struct latt_error *enrol_each(struct roll *roll, struct ranges *pids)
{
	ranges_tidy(pids);
	FOR_EACH (range, pids->each, pids->count)
		for (uint32_t pid = range->first; pid <= range->last; pid++)
			TRY(enrol(roll, (pid_t)pid));
	return pids->failed ? error_no_memory() : NULL;
}

static void add_pid(struct ranges *set, pid_t pid)
{
	if (pid > 0)
		ranges_add(set, (uint32_t)pid, (uint32_t)pid);
}

// Their ancestors too, since one may be the mpirun that names their job.
static struct latt_error *enrol_lines(struct roll *roll, const pid_t *pids, size_t count)
{
	AUTO_RANGES struct ranges wanted = { 0 }, seen = { 0 };
	FOR_EACH (pid, pids, count)
		add_pid(&wanted, *pid);
	for (;;) {
		size_t first = roll->count;
		AUTO_RANGES struct ranges fresh = ranges_without(&wanted, &seen);
		TRY(enrol_each(roll, &fresh));
		if (roll->count == first)
			return NULL;
		describe_newcomers(roll, first);
		ranges_add_all(&seen, &fresh);
		FOR_EACH (resident, roll->residents + first, roll->count - first)
			add_pid(&wanted, resident->visible.parent);
	}
}

static bool leads_to(const struct resident *from, const struct resident *to)
{
	while (from && from != to)
		from = from->parent;
	return from;
}

struct latt_error *roll_init(struct roll *roll, const pid_t *pids, size_t count,
			     uint32_t timeout_ms)
{
	*roll = (struct roll){ .timeout_ms = timeout_ms };
	struct utsname system;
	roll->host = pool_copy_text(&roll->pool, uname(&system) ? "" : system.nodename);
	if (!roll->host)
		return error_no_memory();
	TRY(pids ? enrol_lines(roll, pids, count) : enrol_all(roll));
	if (roll->count)
		qsort(roll->residents, roll->count, sizeof(struct resident), array_compare_ints);
	// Ids get reused while we read, and a walk upward must still end.
	FOR_EACH (resident, roll->residents, roll->count) {
		struct resident *parent = roll_find(roll, resident->visible.parent);
		if (parent && parent->visible.birth <= resident->visible.birth &&
		    !leads_to(parent, resident))
			resident->parent = parent;
	}
	return NULL;
}

void roll_deinit(struct roll *roll)
{
	FOR_EACH (resident, roll->residents, roll->count) {
		proc_entry_deinit(&resident->entry);
		latt_snapshot_destroy((struct latt_snapshot *)resident->visible.snapshot);
	}
	free(roll->residents);
	pool_deinit(&roll->pool);
}
