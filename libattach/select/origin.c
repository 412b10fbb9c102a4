#include "libattach/select/origin.h"

#include <stdio.h>
#include <string.h>

#include "libattach/base/proc_entry.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

#define HEX "0123456789abcdef"
#define CONTAINER_ID_LENGTH 64
#define POD_UID_LENGTH 36
#define STATIC_POD_UID_LENGTH 32
#define MAX_ID_LENGTH 255

// Flux is first, since it is often started within another's job.
static const struct scheduler {
	const char *job, *step;
	const char *sign; // For a `job` that others might set too.
} schedulers[] = {
	{ "FLUX_JOB_ID" }, { "SLURM_JOB_ID", "SLURM_STEP_ID" }, { "PBS_JOBID", "PALS_APID" },
	{ "LSB_JOBID" },   { "JOB_ID", .sign = "SGE_ROOT" },	{ "COBALT_JOBID" },
	{ "OAR_JOB_ID" },
};

// The innermost launcher is first, since its ranks inherit what the outer ones have set.
static const struct rank_source {
	const char *rank, *size;
	const char *sign;
} rank_sources[] = {
	{ "RANK", "WORLD_SIZE", "TORCHELASTIC_RUN_ID" },
	{ "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE" },
	{ "PMI_RANK", "PMI_SIZE" },
	{ "FLUX_TASK_RANK", "FLUX_JOB_SIZE" },
	{ "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_ID" }, // A batch script has no step.
	{ "PALS_RANKID" },
	{ "PMIX_RANK" },
	{ "ALPS_APP_PE" },
};

static const struct {
	enum job_part part;
	const char *patterns;
} parts[] = {
	{ PART_MPIRUN, "mpirun mpirun.* mpiexec mpiexec.* orterun prterun prte" },
	{ PART_LAUNCHER,
	  "srun salloc sbatch slurmstepd slurmstepd:* orted prted hydra_* flux flux-* "
	  "pbs_* palsd aprun jsrun sge_shepherd sshd ssh" },
	{ PART_WRAPPER, "sh bash dash zsh ksh csh tcsh fish time timeout xargs sudo unshare" },
};

enum job_part origin_part_of(const char *program)
{
	FOR_EACH (each, parts, ARRAY_SIZE(parts)) {
		for (const char *at = each->patterns; *at; at += *at == ' ') {
			size_t length = strcspn(at, " *");
			bool is_prefix = at[length] == '*';
			if (strncmp(program, at, length) == 0 && (is_prefix || !program[length]))
				return each->part;
			at += length + is_prefix;
		}
	}
	return PART_PROGRAM;
}

// NULL unless it is set to something that could be an id.
static const char *value_of(const struct environment *environment, const char *name)
{
	size_t length = name ? strlen(name) : 0;
	for (size_t at = 0; name && at < environment->size;) {
		const char *entry = environment->bytes + at;
		size_t size = strlen(entry);
		if (strncmp(entry, name, length) == 0 && entry[length] == '=')
			return size > length + 1 && size - length - 1 <= MAX_ID_LENGTH
				       ? entry + length + 1
				       : NULL;
		at += size + 1;
	}
	return NULL;
}

static int64_t number_of(const struct environment *environment, const char *name)
{
	const char *text = value_of(environment, name);
	if (!text || text[strspn(text, "0123456789")])
		return LATT_UNKNOWN;
	int64_t number = strtoll(text, NULL, 10);
	return number < INT32_MAX ? number : LATT_UNKNOWN;
}

static void add_name(struct origin *origin, const char *job, const char *step, struct pool *pool)
{
	const char *copy = pool_copy_text(pool, job);
	if (copy && origin->name_count < MAX_JOB_NAMES)
		origin->names[origin->name_count++] =
			(struct job_name){ copy, pool_copy_text(pool, step) };
}

// Flux writes a number in base 58, after an f that may have a hook. Users have it in any of the
// three ways.
static void add_flux_names(struct origin *origin, const char *id, struct pool *pool)
{
	static const char digits[] = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";
	bool is_hooked = strncmp(id, "ƒ", strlen("ƒ")) == 0;
	if (!is_hooked && *id != 'f')
		return;
	id += is_hooked ? strlen("ƒ") : 1;
	char text[MAX_ID_LENGTH + 8];
	snprintf(text, sizeof(text), "%s%s", is_hooked ? "f" : "ƒ", id);
	add_name(origin, text, NULL, pool);
	uint64_t number = 0;
	for (; *id && strchr(digits, *id); id++)
		number = number * strlen(digits) + (uint64_t)(strchr(digits, *id) - digits);
	snprintf(text, sizeof(text), "%lu", number);
	add_name(origin, *id ? NULL : text, NULL, pool);
}

static void read_jobs(struct origin *origin, const struct environment *environment,
		      struct pool *pool)
{
	FOR_EACH (each, schedulers, ARRAY_SIZE(schedulers))
		if (!each->sign || value_of(environment, each->sign))
			add_name(origin, value_of(environment, each->job),
				 value_of(environment, each->step), pool);
	add_flux_names(origin, value_of(environment, "FLUX_JOB_ID") ?: "", pool);
	const char *array = value_of(environment, "SLURM_ARRAY_JOB_ID");
	const char *task = value_of(environment, "SLURM_ARRAY_TASK_ID");
	char text[2 * MAX_ID_LENGTH + 2];
	if (array && task && snprintf(text, sizeof(text), "%s_%s", array, task) > 0)
		add_name(origin, text, value_of(environment, "SLURM_STEP_ID"), pool);
}

static void read_rank(struct origin *origin, const struct environment *environment)
{
	FOR_EACH (each, rank_sources, ARRAY_SIZE(rank_sources)) {
		int64_t rank = number_of(environment, each->rank);
		if (rank == LATT_UNKNOWN || (each->sign && !value_of(environment, each->sign)))
			continue;
		int64_t size = number_of(environment, each->size);
		origin->visible.rank = origin->rank = rank;
		origin->visible.size = size > rank ? size : LATT_UNKNOWN;
		origin->rank_variable = each->rank;
		return;
	}
}

bool environment_has_rank(const struct environment *environment)
{
	struct origin origin = { 0 };
	read_rank(&origin, environment);
	return origin.rank_variable;
}

static const char *after(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

// "podUID", or with systemd "kubepods-burstable-podUID.slice" and underscores for its dashes.
static const char *pod_in(char *name)
{
	char *uid =
		after(name, "kubepods-") || after(name, "kubelet-") ? strrchr(name, '-') + 1 : name;
	if (!after(uid, "pod"))
		return NULL;
	uid += strlen("pod");
	size_t length = strspn(uid, HEX "-_");
	if (length != POD_UID_LENGTH && length != STATIC_POD_UID_LENGTH)
		return NULL;
	uid[length] = '\0';
	for (char *at = uid; (at = strchr(at, '_'));)
		*at = '-';
	return uid;
}

// "ID", or with systemd "RUNTIME-ID.scope". A conmon has such a name too, but stands outside.
static const char *container_in(char *name)
{
	if (after(name, "lxc.payload."))
		return after(name, "lxc.payload.");
	char *id = strrchr(name, '-') ? strrchr(name, '-') + 1 : name;
	if (strspn(id, HEX) != CONTAINER_ID_LENGTH || strstr(name, "conmon"))
		return NULL;
	id[CONTAINER_ID_LENGTH] = '\0';
	return id;
}

static void read_cgroup(struct origin *origin, char *path, struct pool *pool)
{
	bool is_slurm = strstr(path, "slurm");
	const char *job = NULL, *step = NULL, *id;
	for (char *name; (name = strsep(&path, "/"));) {
		if (is_slurm && (id = after(name, "job_")))
			job = id;
		else if (is_slurm && (id = after(name, "step_")))
			step = id;
		else if ((id = pod_in(name)))
			origin->visible.pod = pool_copy_text(pool, id);
		else if ((id = container_in(name)))
			origin->visible.container = pool_copy_text(pool, id);
	}
	if (job && !origin->name_count)
		add_name(origin, job, step, pool);
}

void origin_read(struct origin *origin, const struct environment *environment, const char *cgroups,
		 pid_t mpirun, struct pool *pool)
{
	*origin = (struct origin){ { .rank = LATT_UNKNOWN, .size = LATT_UNKNOWN } };
	read_jobs(origin, environment, pool);
	read_rank(origin, environment);
	AUTO_FREE char *lines = strdup(cgroups);
	pool->failed |= !lines;
	const char *controllers;
	for (char *rest = lines, *path; (path = cgroups_next_path(&rest, &controllers));)
		read_cgroup(origin, path, pool);
	char text[32];
	if (mpirun && snprintf(text, sizeof(text), "mpirun:%d", mpirun) > 0)
		add_name(origin, text, NULL, pool);
	add_name(origin, value_of(environment, "PMIX_NAMESPACE"), NULL, pool);
	origin->visible.job = origin->names[0].job;
	origin->visible.step = origin->names[0].step;
}

// PBS puts a dot and its server after the number.
bool origin_is_in_job(const struct origin *origin, const char *id)
{
	FOR_EACH (name, origin->names, origin->name_count) {
		const char *step = after(id, name->job), *server = after(name->job, id);
		if ((server && (!*server || *server == '.')) ||
		    (step && *step == '.' && name->step && strcmp(step + 1, name->step) == 0))
			return true;
	}
	return false;
}
