#include "libattach/select/roll.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>

#include "libattach/base/array.h"
#include "libattach/base/crew.h"
#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/base/thread.h"
#include "libattach/process/process.h"
#include "proto/macros.h"

#define MAX_ENVIRONMENT_SIZE (16 << 20)
#define MAX_MAPS_SIZE (64 << 20)
#define HANGS "its memory cannot be read in time; see whether a file system hangs under it"
#define NAME_LENGTH 15 // The kernel keeps no more.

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

static struct latt_error *enrol_once(struct roll *roll, pid_t pid)
{
	FOR_EACH (resident, roll->residents, roll->count)
		if (resident->visible.pid == pid)
			return NULL;
	return pid ? enrol(roll, pid) : NULL;
}

// Their ancestors too, since one may be the mpirun that names their job.
static struct latt_error *enrol_lines(struct roll *roll, const pid_t *pids, size_t count)
{
	FOR_EACH (pid, pids, count)
		TRY(enrol_once(roll, *pid));
	for (size_t first = 0; first < roll->count;) {
		describe_newcomers(roll, first);
		for (size_t end = roll->count; first < end; first++)
			TRY(enrol_once(roll, roll->residents[first].visible.parent));
	}
	return NULL;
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

// What is read from a process's memory. That hangs if a file system hangs under one of its pages.
struct visit {
	pid_t pid;
	int64_t birth;
	struct environment environment;
	char *arguments;
	size_t arguments_size;
	bool has_mpi;
	struct latt_snapshot *snapshot;
	struct latt_error *error;
};

static void visit_destroy(void *item)
{
	struct visit *visit = item;
	if (!visit)
		return;
	free(visit->environment.bytes);
	free(visit->arguments);
	latt_snapshot_destroy(visit->snapshot);
	latt_error_destroy(visit->error);
	free(visit);
}

static struct latt_error *visit_chosen(struct roll *roll, bool again, void (*work)(void *item),
				       void (*take)(struct roll *, struct resident *,
						    struct visit *))
{
	struct crew *crew =
		crew_create((struct crew_plan){ work, visit_destroy, roll->timeout_ms });
	if (!crew)
		return error_from_errno(errno, "cannot read the processes");
	FOR_EACH (resident, roll->residents, roll->count) {
		if (!resident->is_chosen || resident->hangs || (resident->was_read && !again))
			continue;
		struct visit *visit = malloc(sizeof(*visit));
		if (visit)
			*visit = (struct visit){ resident->visible.pid, resident->visible.birth };
		roll->pool.failed |= !crew_add(crew, visit, resident);
	}
	for (struct crew_result result; crew_wait(crew, &result); visit_destroy(result.item))
		take(roll, result.tag, result.item);
	crew_destroy(crew);
	return roll->pool.failed ? error_no_memory() : NULL;
}

static char *read_file(const struct proc_entry *entry, const char *name, size_t *size_ret)
{
	AUTO_CLOSE int fd = openat(entry->directory, name, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? NULL : file_read_all(fd, MAX_ENVIRONMENT_SIZE, size_ret);
}

static void read_memory(void *item)
{
	struct visit *visit = item;
	struct proc_entry entry;
	if (!proc_entry_init(&entry, visit->pid))
		return;
	if (entry.birth == visit->birth) {
		struct environment *environment = &visit->environment;
		visit->arguments = read_file(&entry, "cmdline", &visit->arguments_size);
		environment->bytes = read_file(&entry, "environ", &environment->size);
		AUTO_FREE char *maps =
			environment_has_rank(environment)
				? file_read_all_at(entry.directory, "maps", MAX_MAPS_SIZE)
				: NULL;
		visit->has_mpi = maps && strstr(maps, "/libmpi");
	}
	proc_entry_deinit(&entry);
}

// A script's process is named after the script, but the name may be cut short.
static void take_arguments(struct roll *roll, struct resident *resident, const struct visit *visit)
{
	const char *first = visit->arguments, *name = resident->visible.name;
	resident->called = pool_copy_text(&roll->pool, basename(first));
	size_t second = strlen(first) + 1;
	const char *script = second < visit->arguments_size ? basename(first + second) : "";
	if (*name && strncmp(script, name, NAME_LENGTH) == 0)
		resident->script = pool_copy_text(&roll->pool, script);
}

static pid_t mpirun_above(const struct resident *resident)
{
	while (resident->parent && resident->part != PART_MPIRUN)
		resident = resident->parent;
	return resident->part == PART_MPIRUN ? resident->visible.pid : 0;
}

static void take_memory(struct roll *roll, struct resident *resident, struct visit *visit)
{
	const struct environment none = { 0 };
	origin_read(&resident->origin, visit ? &visit->environment : &none,
		    resident->entry.cgroups ?: "", mpirun_above(resident), &roll->pool);
	resident->origin.visible.host = roll->host;
	resident->was_read = true;
	resident->hangs = !visit;
	resident->has_mpi = visit && visit->has_mpi;
	if (visit && visit->arguments)
		take_arguments(roll, resident, visit);
}

struct latt_error *roll_read(struct roll *roll)
{
	return visit_chosen(roll, false, read_memory, take_memory);
}

static void inspect(void *item)
{
	struct visit *visit = item;
	struct latt_process *process = NULL;
	struct latt_inspect_opts opts = { sizeof(opts),
					  LATT_INSPECT_RUNTIMES | LATT_INSPECT_TOOLS };
	visit->error = latt_process_open(visit->pid, &process);
	if (!visit->error && latt_process_birth(process) != visit->birth)
		visit->error = process_gone_error(process);
	if (!visit->error)
		visit->error = latt_inspect(process, &opts, &visit->snapshot);
	latt_process_close(process);
}

static void take_snapshot(struct roll *roll, struct resident *resident, struct visit *visit)
{
	if (visit && !visit->error) {
		resident->visible.snapshot = visit->snapshot;
		visit->snapshot = NULL;
		return;
	}
	resident->hangs = !visit;
	resident->visible.failure =
		visit ? pool_copy_text(&roll->pool, latt_error_message(visit->error)) : HANGS;
}

struct latt_error *roll_inspect(struct roll *roll)
{
	FOR_EACH (resident, roll->residents, roll->count)
		resident->visible.failure = resident->hangs ? HANGS : NULL;
	return visit_chosen(roll, true, inspect, take_snapshot);
}
