#include "cli/merge/hosts.h"

#include "cli/message.h"
#include "libattach/base/array.h"
#include "libattach/base/scope.h"
#include "proto/macros.h"

void hosts_deinit(struct hosts *hosts)
{
	struct host *each = hosts->records.each;
	FOR_EACH (host, each, hosts->records.count) {
		FOR_EACH (process, host->processes, host->count)
			free(process->core);
		free(host->processes);
		free(host->name);
	}
	records_deinit(&hosts->records);
}

void hosts_add(struct hosts *hosts, const char *name, uint32_t rank, uint32_t pid, const char *core)
{
	uint32_t index = records_find_texts(&hosts->records, sizeof(struct host), &name, 1);
	struct host *host = (struct host *)hosts->records.each + index;
	if (!host->count)
		host->name = text_copy(name);
	struct host_process *process = ARRAY_APPEND(host->processes, host->count);
	if (!process)
		message_out_of_memory();
	*process = (struct host_process){ rank, pid, text_copy(core) };
}

static int compare_hosts(const void *a, const void *b)
{
	return text_compare((*(struct host *const *)a)->name, (*(struct host *const *)b)->name);
}

static int compare_processes(const void *a, const void *b)
{
	const struct host_process *left = a, *right = b;
	return COMPARE(left->rank, right->rank) ?:
	       COMPARE(left->pid, right->pid)   ?:
						  text_compare(left->core, right->core);
}

// Views of one job from different times have the same processes.
static void put_in_order(struct host *host)
{
	qsort(host->processes, host->count, sizeof(struct host_process), compare_processes);
	size_t kept = 0;
	FOR_EACH (process, host->processes, host->count) {
		if (kept && compare_processes(process, &host->processes[kept - 1]) == 0)
			free(process->core);
		else
			host->processes[kept++] = *process;
	}
	host->count = kept;
}

struct host **hosts_in_order(struct hosts *hosts)
{
	struct host **sorted = records_sorted(&hosts->records, sizeof(struct host), compare_hosts);
	for (struct host **host = sorted; *host; host++)
		put_in_order(*host);
	return sorted;
}

static void write_host(struct json_object *object, const struct host *host)
{
	json_add(object, "host", json_text(host->name));
	struct json_object *ranks = json_add(object, "ranks", json_object_new_array());
	struct json_object *pids = json_add(object, "pids", json_object_new_array());
	bool pinned = false;
	FOR_EACH (process, host->processes, host->count) {
		json_object_array_add(ranks, json_int(process->rank));
		json_object_array_add(pids, json_int(process->pid));
		pinned |= process->core != NULL;
	}
	struct json_object *cores =
		pinned ? json_add(object, "cores", json_object_new_array()) : NULL;
	FOR_EACH (process, host->processes, cores ? host->count : 0)
		json_object_array_add(cores, json_text(process->core));
}

struct json_object *hosts_write(struct hosts *hosts)
{
	struct json_object *list = json_object_new_array();
	AUTO_FREE struct host **sorted = hosts_in_order(hosts);
	for (struct host **host = sorted; *host; host++)
		write_host(json_append_object(list), *host);
	return list;
}

static bool are_numbers(struct json_object *column, size_t count)
{
	FOR_EACH_JSON (number, column)
		if (!json_object_is_type(number, json_type_int) ||
		    (uint64_t)json_object_get_int64(number) > RANGES_MAX)
			return false;
	return json_count(column) == count;
}

bool hosts_are_valid(struct json_object *list)
{
	FOR_EACH_JSON (host, list) {
		struct json_object *ranks = json_member(host, "ranks");
		struct json_object *cores = json_member(host, "cores");
		size_t count = json_count(ranks);
		if (!are_numbers(ranks, count) || !are_numbers(json_member(host, "pids"), count) ||
		    (cores && json_count(cores) != count))
			return false;
	}
	return true;
}

void hosts_read(struct hosts *hosts, struct json_object *list)
{
	FOR_EACH_JSON (host, list) {
		struct json_object *pids = json_member(host, "pids");
		struct json_object *cores = json_member(host, "cores");
		const char *name = json_member_text(host, "host");
		FOR_EACH_JSON (rank, json_member(host, "ranks")) {
			struct json_object *pid = json_object_array_get_idx(pids, rank_index);
			struct json_object *core =
				cores ? json_object_array_get_idx(cores, rank_index) : NULL;
			hosts_add(hosts, name, (uint32_t)json_object_get_int(rank),
				  (uint32_t)json_object_get_int(pid), json_object_get_string(core));
		}
	}
}
