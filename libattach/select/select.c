#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "libattach/base/array.h"
#include "libattach/base/clock.h"
#include "libattach/base/file.h"
#include "libattach/base/opts.h"
#include "libattach/base/scope.h"
#include "libattach/select/ranks.h"
#include "proto/hosts.h"
#include "proto/macros.h"
#include "proto/ranges.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"

struct selection {
	struct latt_selection visible; // First, so that we can find the rest.
	struct roll roll;
};

// The options, in the forms that are matched.
struct wish {
	struct latt_select_opts opts;
	pid_t *pids; // Those of processes, where threads were named; in order.
	char *name, *cgroup, *service;
	struct ranges ranks;
};

static void wish_deinit(struct wish *wish)
{
	free(wish->pids);
	free(wish->name);
	free(wish->cgroup);
	free(wish->service);
	ranges_deinit(&wish->ranks);
}

static pid_t process_of(pid_t tid)
{
	// This sends nothing, and finds only a main thread. It is much quicker than reading.
	if (tid > 0 && (syscall(SYS_tgkill, tid, tid, 0) == 0 || errno == EPERM))
		return tid;
	char status[1024];
	file_read_at(AT_FDCWD, status, sizeof(status), "/proc/%d/status", tid);
	return (pid_t)file_field_number(status, "Tgid", 10, tid);
}

static char *join(const char *before, const char *text, const char *after)
{
	char *joined;
	return asprintf(&joined, "%s%s%s", before, text, after) < 0 ? NULL : joined;
}

// A path may be that of the cgroup's directory. Version 1 has a mount for each hierarchy.
static char *cgroup_pattern(const char *given)
{
	const char *path = given;
	if (strncmp(path, CGROUP_MOUNT "/", strlen(CGROUP_MOUNT "/")) == 0) {
		path += strlen(CGROUP_MOUNT);
		if (access(CGROUP_MOUNT "/cgroup.controllers", F_OK) < 0)
			path = strchr(path + 1, '/') ?: "/";
	}
	char *pattern = join(*path != '/' && strchr(path, '/') ? "/" : "", path, "");
	for (size_t length = pattern ? strlen(pattern) : 0;
	     length > 1 && pattern[length - 1] == '/';)
		pattern[--length] = '\0';
	return pattern;
}

static struct latt_error *check(const struct latt_select_opts *opts)
{
	TRY(opts_check_flags(opts->flags, LATT_TREE | LATT_SELECT_INSPECT));
	const char *texts[][2] = { { "name", opts->name },	     { "cgroup", opts->cgroup },
				   { "container", opts->container }, { "job", opts->job },
				   { "rank", opts->ranks },	     { "host", opts->hosts } };
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (texts[i][1] && !*texts[i][1])
			return error_create(LATT_ERROR_INVALID,
					    "the %s is empty; give one, or leave it out",
					    texts[i][0]);
	if (opts->hosts && !hosts_list_is_valid(opts->hosts))
		return error_create(LATT_ERROR_INVALID,
				    "'%s' is not a list of hosts; write it as login,node[01-04]",
				    opts->hosts);
	return NULL;
}

static struct latt_error *wish_init(struct wish *wish, const struct latt_select_opts *given)
{
	const struct latt_select_opts *opts = &wish->opts;
	TRY(opts_copy(given, &wish->opts, sizeof(*opts)));
	TRY(check(opts));
	if (opts->ranks && !ranges_parse(&wish->ranks, opts->ranks))
		return error_create(LATT_ERROR_INVALID,
				    "'%s' is not a set of ranks; write it as 0-5,7", opts->ranks);
	if (opts->pid_count && !(wish->pids = calloc(opts->pid_count, sizeof(pid_t))))
		return error_no_memory();
	for (size_t i = 0; i < opts->pid_count; i++)
		wish->pids[i] = process_of(opts->pids[i]);
	if (wish->pids)
		qsort(wish->pids, opts->pid_count, sizeof(pid_t), array_compare_ints);
	const char *around = opts->name && !strpbrk(opts->name, "*?[") ? "*" : "";
	if (opts->name && !(wish->name = join(around, opts->name, around)))
		return error_no_memory();
	if (opts->cgroup && !(wish->service = join("", opts->cgroup, ".service")))
		return error_no_memory();
	if (opts->cgroup && !(wish->cgroup = cgroup_pattern(opts->cgroup)))
		return error_no_memory();
	return wish->ranks.failed ? error_no_memory() : NULL;
}

static bool has_name(struct resident *resident, const char *pattern)
{
	return proc_entry_is_named(&resident->entry, pattern) ||
	       (resident->called && pattern_fits(pattern, resident->called, 0)) ||
	       (resident->script && pattern_fits(pattern, resident->script, 0));
}

static bool is_in_cgroup(struct resident *resident, const struct wish *wish)
{
	const char *pod = resident->origin.visible.pod;
	if (*wish->cgroup == '/')
		return proc_entry_is_in_cgroup(&resident->entry, wish->cgroup);
	return proc_entry_is_in_unit(&resident->entry, wish->cgroup) ||
	       proc_entry_is_in_unit(&resident->entry, wish->service) ||
	       (pod && strcmp(pod, wish->cgroup) == 0);
}

// Kubernetes writes an id as RUNTIME://ID.
static bool is_in_container(const struct resident *resident, const char *id)
{
	const char *own = resident->origin.visible.container, *scheme = strstr(id, "://");
	id = scheme && scheme[strlen("://")] ? scheme + strlen("://") : id;
	bool may_be_short = own && !own[strspn(own, "0123456789abcdef")];
	return own && strncmp(own, id, strlen(id) + !may_be_short) == 0;
}

// One that hangs hides its environment. So its parent speaks for it, or that one's other children.
static bool is_in_job(const struct roll *roll, const struct resident *resident, const char *id)
{
	const struct resident *parent = resident->parent;
	if (origin_is_in_job(&resident->origin, id))
		return true;
	FOR_EACH (other, roll->residents, resident->hangs && parent ? roll->count : 0)
		if ((other == parent ||
		     (other->parent == parent && parent->part >= PART_LAUNCHER)) &&
		    origin_is_in_job(&other->origin, id))
			return true;
	return false;
}

static bool fits(const struct roll *roll, struct resident *resident, const struct wish *wish)
{
	const struct latt_select_opts *opts = &wish->opts;
	return (!wish->name || has_name(resident, wish->name)) &&
	       (!wish->cgroup || is_in_cgroup(resident, wish)) &&
	       (!opts->container || is_in_container(resident, opts->container)) &&
	       (!opts->job || is_in_job(roll, resident, opts->job));
}

static void add_descendants(struct roll *roll)
{
	FOR_EACH (each, roll->residents, roll->count) {
		const struct resident *above = each;
		while (above && !above->is_chosen)
			above = above->parent;
		if (above && !each->is_chosen && !each->is_ours)
			each->is_chosen = each->visible.descendant = true;
	}
}

static struct latt_error *choose(struct roll *roll, struct wish *wish)
{
	const struct latt_select_opts *opts = &wish->opts;
	FOR_EACH (resident, roll->residents, roll->count)
		resident->is_chosen = !wish->pids && !resident->is_ours;
	FOR_EACH (pid, wish->pids, opts->pid_count) {
		struct resident *resident = roll_find(roll, *pid);
		if (resident)
			resident->is_chosen = true;
	}
	TRY(roll_read(roll));
	ranks_disown_helpers(roll);
	FOR_EACH (resident, roll->residents, roll->count)
		resident->is_chosen = resident->is_chosen && fits(roll, resident, wish);
	if (opts->job && !opts->name)
		ranks_keep(roll);
	if (opts->flags & LATT_TREE) {
		add_descendants(roll);
		TRY(roll_read(roll));
		ranks_disown_helpers(roll);
	}
	FOR_EACH (resident, roll->residents, opts->ranks ? roll->count : 0)
		resident->is_chosen &= resident->hangs ||
				       ranges_contain(&wish->ranks, resident->origin.visible.rank);
	return opts->flags & LATT_SELECT_INSPECT ? roll_inspect(roll) : NULL;
}

static int compare_places(const void *first, const void *second)
{
	const struct latt_selected *a = *(const struct latt_selected *const *)first;
	const struct latt_selected *b = *(const struct latt_selected *const *)second;
	int64_t rank_a = a->origin->rank, rank_b = b->origin->rank;
	return strverscmp(a->origin->job ?: "", b->origin->job ?: "")
		       ?: strverscmp(a->origin->step ?: "", b->origin->step ?: "")
		       ?: COMPARE(rank_a, rank_b)
		       ?: COMPARE(a->pid, b->pid);
}

// For an id that was asked for, and is not on the roll. The engine knows best why.
static const struct latt_selected *make_absentee(struct roll *roll, pid_t pid, bool with_failure)
{
	struct latt_selected *selected = POOL_ARRAY(&roll->pool, struct latt_selected, 1);
	struct latt_origin *origin = POOL_ARRAY(&roll->pool, struct latt_origin, 1);
	if (!selected || !origin)
		return NULL;
	*origin = (struct latt_origin){ roll->host, .rank = LATT_UNKNOWN, .size = LATT_UNKNOWN };
	*selected = (struct latt_selected){ pid, 0, LATT_UNKNOWN, NULL, LATT_UNKNOWN, origin };
	if (!with_failure)
		return selected;
	struct latt_process *process = NULL;
	struct latt_error *error = latt_process_open(pid, &process);
	selected->failure = error ? pool_copy_text(&roll->pool, latt_error_message(error))
				  : "it has only just begun; try again";
	latt_error_destroy(error);
	latt_process_close(process);
	return selected;
}

static struct latt_error *list_chosen(struct selection *selection, const struct wish *wish)
{
	struct roll *roll = &selection->roll;
	const struct latt_selected **list = POOL_ARRAY(&roll->pool, const struct latt_selected *,
						       roll->count + wish->opts.pid_count + 1);
	if (!list)
		return error_no_memory();
	size_t count = 0;
	FOR_EACH (resident, roll->residents, roll->count) {
		resident->visible.origin = &resident->origin.visible;
		if (resident->is_chosen)
			list[count++] = &resident->visible;
	}
	FOR_EACH (pid, wish->pids, wish->opts.pid_count)
		if (!roll_find(roll, *pid) && (pid == wish->pids || *pid != pid[-1]))
			list[count++] =
				make_absentee(roll, *pid, wish->opts.flags & LATT_SELECT_INSPECT);
	if (roll->pool.failed)
		return error_no_memory();
	qsort(list, count, sizeof(const struct latt_selected *), compare_places);
	selection->visible = (struct latt_selection){ count, list };
	return NULL;
}

static struct latt_error *fill(struct selection *selection, struct wish *wish)
{
	const struct latt_select_opts *opts = &wish->opts;
	bool needs_all = !wish->pids || opts->flags & LATT_TREE;
	TRY(roll_init(&selection->roll, needs_all ? NULL : wish->pids,
		      needs_all ? 0 : opts->pid_count, opts->timeout_ms ?: DEFAULT_TIMEOUT_MS));
	if (opts->hosts && !hosts_contain(opts->hosts, selection->roll.host))
		return NULL;
	TRY(choose(&selection->roll, wish));
	return list_chosen(selection, wish);
}

struct latt_error *latt_select(const struct latt_select_opts *opts, struct latt_selection **ret)
{
	struct selection *selection = calloc(1, sizeof(*selection));
	if (!selection)
		return error_no_memory();
	struct wish wish = { 0 };
	struct latt_error *error = wish_init(&wish, opts) ?: fill(selection, &wish);
	wish_deinit(&wish);
	if (error)
		latt_selection_destroy(&selection->visible);
	else
		*ret = &selection->visible;
	return error;
}

void latt_selection_destroy(struct latt_selection *selection)
{
	if (!selection)
		return;
	roll_deinit(&((struct selection *)selection)->roll);
	free(selection);
}
