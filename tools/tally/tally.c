#include "tools/tally/tally.h"

#include <string.h>
#include <unistd.h>

#include "tools/tally/libraries.h"
#include "tools/tally/report.h"

#define MAX_CLIENTS 32
#define DEFAULT_LIMIT ((int64_t)256 << 20)
#define LEAST_LIMIT ((int64_t)2 << 20)
#define PATIENCE_NS 2000000000

// These end the process's image without the exit handlers that finish tools.
#define LAST_CALLS "_exit,_Exit,quick_exit,abort,execv,execve,execvp,execvpe,execl,execle,execlp"

const struct latt_tool_info latt_tool_info = { sizeof(latt_tool_info), LATT_TOOL_MULTIPLE };

struct tally tally;
static pid_t pid;
static _Atomic uintptr_t errands_asked, errands_done, last_failed_errand;

static struct client {
	struct reader reader; // Its tool is NULL in a free one.
	int64_t report_ms, every_ms, snapshot_due_ns;
	bool wants_snapshot;
} clients[MAX_CLIENTS];

#define FOR_EACH_CLIENT(client)                                                                \
	for (struct client * (client) = clients; (client) < clients + MAX_CLIENTS; (client)++) \
		if ((client)->reader.tool)

bool tally_option(struct latt_tool *tool, const char *key, int64_t least, int64_t most,
		  int64_t *value)
{
	const char *text = latt_option(tool, key), *at = text;
	if (!text)
		return true;
	for (*value = 0; *at >= '0' && *at <= '9' && *value < INT64_MAX / 10; at++)
		*value = *value * 10 + (*at - '0');
	if (!*at && at > text && *value >= least && *value <= most)
		return true;
	latt_log(tool, "'%s' will not do for %s; give a number from %lld to %lld", text, key,
		 (long long)least, (long long)most);
	return false;
}

int tally_explain(struct latt_tool *tool, int error)
{
	if (error == -EBUSY)
		latt_log(tool, "the program's loader stayed busy; try again");
	else if (error)
		latt_log(tool, "cannot hook its calls: %s", strerror(-error));
	return error;
}

static bool is_listening(const struct client *client)
{
	return client->report_ms || client->every_ms || client->wants_snapshot;
}

static void deliver_stored(void)
{
	bool delivered = false;
	FOR_EACH_CLIENT (client) {
		if (is_listening(client))
			report_send_stored(&client->reader);
		delivered |= is_listening(client);
	}
	if (delivered)
		report_drop_stored();
}

static void store_snapshot(struct latt_tool *tool, void *errand)
{
	if (!report_store())
		last_failed_errand = (uintptr_t)errand;
	deliver_stored();
	errands_done++;
}

static void report_to_all(struct latt_tool *tool, void *errand)
{
	FOR_EACH_CLIENT (client)
		if (client->report_ms)
			report_send(&client->reader, "leaving", false);
	errands_done++;
}

static bool run_errand(latt_deferred *function)
{
	uintptr_t errand = ++errands_asked;
	if (latt_defer(tally.tool, function, (void *)errand)) {
		errands_done++;
		return false;
	}
	for (int64_t deadline_ns = now_ns() + PATIENCE_NS; errands_done < errand; doze())
		if (now_ns() > deadline_ns)
			return false;
	return last_failed_errand != errand;
}

bool tally_snapshot(void)
{
	return run_errand(store_snapshot);
}

static void before_last_call(struct latt_tool *tool, struct latt_call *call, void *context)
{
	// A child of vfork() shares our memory.
	if (getpid() == pid)
		run_errand(report_to_all);
}

static void tick(struct latt_tool *tool, void *context)
{
	struct client *client = context;
	if (client->reader.tool != tool)
		return;
	bool is_due = client->every_ms && now_ns() >= client->snapshot_due_ns;
	if (is_due || client->report_ms)
		report_send(&client->reader, is_due ? "snapshot" : "progress", is_due);
	if (is_due)
		client->snapshot_due_ns = now_ns() + client->every_ms * 1000000;
	int64_t wait_ms = client->report_ms ?: INT32_MAX;
	if (client->every_ms && (client->snapshot_due_ns - now_ns()) / 1000000 < wait_ms)
		wait_ms = (client->snapshot_due_ns - now_ns()) / 1000000 + 1;
	latt_every(tool, wait_ms > 0 ? wait_ms : 1, tick, client);
}

static void on_replay_end(struct latt_tool *tool, const struct latt_event *event, void *context)
{
	struct client *client = context;
	if (client->reader.tool != tool)
		return;
	tally.is_counting = true;
	deliver_stored();
	client->snapshot_due_ns = now_ns() + client->every_ms * 1000000;
	if (client->wants_snapshot)
		report_send(&client->reader, "snapshot", true);
	if (client->report_ms || client->every_ms)
		tick(tool, client);
}

static void stop_owning(void)
{
	if (tally_kind.release)
		tally_kind.release();
	report_drop_stored();
	table_destroy();
}

static int own(struct latt_tool *tool, int64_t limit)
{
	memset(clients, 0, sizeof(clients));
	tally.is_counting = false;
	tally.dropped = 0;
	tally.tool = tool;
	pid = getpid();
	errands_asked = errands_done = last_failed_errand = 0;
	system_init(tool, (size_t)limit);
	libraries_forget();
	report_begin();
	int error = table_create() ? 0 : -ENOMEM;
	if (error)
		latt_log(tool, "the process has no memory to spare");
	error = error ?: tally_kind.start(tool);
	error = error ?: tally_explain(tool, libraries_follow(tool));
	error = error
			?: tally_explain(tool, latt_hook(tool, LAST_CALLS, NULL, before_last_call,
							 NULL, NULL, LATT_WRAP_OPTIONAL));
	if (error)
		table_destroy();
	return error;
}

int latt_tool_init(struct latt_tool *tool)
{
	struct client wanted = { .reader.tool = tool,
				 .wants_snapshot = latt_option(tool, "snapshot") };
	int64_t limit = DEFAULT_LIMIT;
	if (!tally_option(tool, "limit", LEAST_LIMIT, INT64_MAX / 10, &limit) ||
	    !tally_option(tool, "report_ms", 0, INT32_MAX, &wanted.report_ms) ||
	    !tally_option(tool, "every_ms", 1, INT32_MAX, &wanted.every_ms))
		return -EINVAL;
	// The owner's handle is dead in a child, and after it has finished.
	bool joins = tally.tool && tally.tool != tool && latt_thread_data(tally.tool);
	if (!joins && wanted.wants_snapshot) {
		latt_log(tool, "nothing is being recorded there; begin with --keep");
		return -ENOENT;
	}
	int error = !joins ? own(tool, limit) : tally_kind.join ? tally_kind.join(tool) : 0;
	if (error)
		return error;
	struct client *client = clients;
	while (client->reader.tool)
		client++;
	*client = wanted;
	client->reader.has_joined = joins;
	return latt_subscribe(tool, LATT_EVENT_REPLAY_END, on_replay_end, client);
}

void latt_tool_fini(struct latt_tool *tool)
{
	bool is_owner = tool == tally.tool, is_unused = false;
	if (is_owner) {
		tally.is_counting = false;
		is_unused = !tally_kind.stop || tally_kind.stop();
	}
	FOR_EACH_CLIENT (client) {
		if (!is_owner && client->reader.tool != tool)
			continue;
		if (!client->wants_snapshot)
			report_send(&client->reader, "end", false);
		client->reader.tool = NULL;
	}
	if (is_unused)
		stop_owning();
}
