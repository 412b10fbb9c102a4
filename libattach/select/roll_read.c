// What a roll needs from the memory of its processes. Reading that hangs if a file system hangs
// under one of their pages, so a crew does it.
#include <fcntl.h>
#include <string.h>

#include "libattach/base/crew.h"
#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/process/process.h"
#include "libattach/select/roll.h"
#include "proto/macros.h"

#define MAX_ENVIRONMENT_SIZE (16 << 20)
#define MAX_MAPS_SIZE (64 << 20)
#define HANGS "its memory cannot be read in time; see whether a file system hangs under it"
#define NAME_LENGTH 15 // The kernel keeps no more.

struct reading {
	pid_t pid;
	int64_t birth;
	struct environment environment;
	char *arguments;
	size_t arguments_size;
	bool has_mpi;
	struct latt_snapshot *snapshot;
	struct latt_error *error;
};

static void reading_destroy(void *item)
{
	struct reading *reading = item;
	if (!reading)
		return;
	free(reading->environment.bytes);
	free(reading->arguments);
	latt_snapshot_destroy(reading->snapshot);
	latt_error_destroy(reading->error);
	free(reading);
}

static struct latt_error *read_chosen(struct roll *roll, bool again, void (*work)(void *item),
				      void (*take)(struct roll *, struct resident *,
						   struct reading *))
{
	struct crew *crew =
		crew_create((struct crew_plan){ work, reading_destroy, roll->timeout_ms });
	if (!crew)
		return error_from_errno(errno, "cannot read the processes");
	FOR_EACH (resident, roll->residents, roll->count) {
		if (!resident->is_chosen || resident->hangs || (resident->was_read && !again))
			continue;
		struct reading *reading = malloc(sizeof(*reading));
		if (reading)
			*reading =
				(struct reading){ resident->visible.pid, resident->visible.birth };
		roll->pool.failed |= !crew_add(crew, reading, resident);
	}
	for (struct crew_result result; crew_wait(crew, &result); reading_destroy(result.item))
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
	struct reading *reading = item;
	struct proc_entry entry;
	if (!proc_entry_init(&entry, reading->pid))
		return;
	if (entry.birth == reading->birth) {
		struct environment *environment = &reading->environment;
		reading->arguments = read_file(&entry, "cmdline", &reading->arguments_size);
		environment->bytes = read_file(&entry, "environ", &environment->size);
		AUTO_FREE char *maps =
			environment_has_rank(environment)
				? file_read_all_at(entry.directory, "maps", MAX_MAPS_SIZE)
				: NULL;
		reading->has_mpi = maps && strstr(maps, "/libmpi");
	}
	proc_entry_deinit(&entry);
}

// A script's process is named after the script, but the name may be cut short.
static void take_arguments(struct roll *roll, struct resident *resident,
			   const struct reading *reading)
{
	const char *first = reading->arguments, *name = resident->visible.name;
	resident->called = pool_copy_text(&roll->pool, basename(first));
	size_t second = strlen(first) + 1;
	const char *script = second < reading->arguments_size ? basename(first + second) : "";
	if (*name && strncmp(script, name, NAME_LENGTH) == 0)
		resident->script = pool_copy_text(&roll->pool, script);
}

static pid_t mpirun_above(const struct resident *resident)
{
	while (resident->parent && resident->part != PART_MPIRUN)
		resident = resident->parent;
	return resident->part == PART_MPIRUN ? resident->visible.pid : 0;
}

static void take_memory(struct roll *roll, struct resident *resident, struct reading *reading)
{
	const struct environment none = { 0 };
	origin_read(&resident->origin, reading ? &reading->environment : &none,
		    resident->entry.cgroups ?: "", mpirun_above(resident), &roll->pool);
	resident->origin.visible.host = roll->host;
	resident->was_read = true;
	resident->hangs = !reading;
	resident->has_mpi = reading && reading->has_mpi;
	if (reading && reading->arguments)
		take_arguments(roll, resident, reading);
}

struct latt_error *roll_read(struct roll *roll)
{
	return read_chosen(roll, false, read_memory, take_memory);
}

static void inspect(void *item)
{
	struct reading *reading = item;
	struct latt_process *process = NULL;
	struct latt_inspect_opts opts = { sizeof(opts),
					  LATT_INSPECT_RUNTIMES | LATT_INSPECT_TOOLS };
	reading->error = latt_process_open(reading->pid, &process);
	if (!reading->error && latt_process_birth(process) != reading->birth)
		reading->error = process_gone_error(process);
	if (!reading->error)
		reading->error = latt_inspect(process, &opts, &reading->snapshot);
	latt_process_close(process);
}

static void take_snapshot(struct roll *roll, struct resident *resident, struct reading *reading)
{
	if (reading && !reading->error) {
		resident->visible.snapshot = reading->snapshot;
		reading->snapshot = NULL;
		return;
	}
	resident->hangs = !reading;
	resident->visible.failure =
		reading ? pool_copy_text(&roll->pool, latt_error_message(reading->error)) : HANGS;
}

struct latt_error *roll_inspect(struct roll *roll)
{
	FOR_EACH (resident, roll->residents, roll->count)
		resident->visible.failure = resident->hangs ? HANGS : NULL;
	return read_chosen(roll, true, inspect, take_snapshot);
}
