// latt_detach(): finishing tools, whoever started them. It needs no ptrace.
#include <string.h>

#include "libattach/base/clock.h"
#include "libattach/base/opts.h"
#include "libattach/base/tool_name.h"
#include "libattach/visit/visit.h"

static bool has_tool(const struct presence *presence, const char *name)
{
	FOR_EACH (tool, presence->tools, MAX_TOOLS)
		if (tool->instance && (!name || strcmp(tool->name, name) == 0))
			return true;
	return false;
}

static struct latt_error *not_there(const struct visit *visit, const char *name)
{
	if (!name)
		return error_create(LATT_ERROR_NOT_FOUND,
				    "process %d has no tools running; there is nothing to detach",
				    visit->process->pid);
	return error_create(
		LATT_ERROR_NOT_FOUND,
		"process %d has no tool called %s; inspect --only tools lists those that run",
		visit->process->pid, name);
}

// Outside any visit, the request is as good later as now.
static struct latt_error *leave_request(struct visit *visit, const struct line_request *request)
{
	struct latt_error *cause = line_explain(&visit->line, LINE_UNHEARD);
	visit->line.visit = 0;
	if (!line_post(&visit->line, request))
		return cause;
	return error_wrap(cause, "the detach is on its way, and will finish by itself");
}

static bool any_remains(const struct presence *before, const struct presence *now, uint64_t places)
{
	for (size_t i = 0; i < MAX_TOOLS; i++)
		if (places >> i & 1 && now->tools[i].instance &&
		    now->tools[i].instance == before->tools[i].instance)
			return true;
	return false;
}

static struct latt_error *wait_for_tools(struct visit *visit, uint64_t places)
{
	const struct presence before = visit->presence;
	struct backoff backoff = backoff_start(visit->opts.timeout_ms * NS_PER_MS);
	while (presence_refresh(&visit->loader, &visit->presence) &&
	       any_remains(&before, &visit->presence, places)) {
		if (backoff_pause(&backoff))
			continue;
		line_post(&visit->line, &(struct line_request){ OP_BYE });
		visit->open = false;
		return error_create(LATT_ERROR_TIMEOUT,
				    "a tool's code is still running in process %d after %u ms; the "
				    "tool will finish when that returns, as inspect will show",
				    visit->process->pid, visit->opts.timeout_ms);
	}
	return NULL;
}

static struct latt_error *detach(struct visit *visit, const char *name, size_t *count_ret)
{
	const struct line_request request = { OP_REMOVE,
					      visit->opts.flags & LATT_KEEP ? REMOVE_KEPT : 0,
					      .text = name };
	enum line_outcome outcome = LINE_GONE;
	if (has_tool(&visit->presence, name))
		TRY(visit_greet_agent(visit, &outcome));
	if (outcome == LINE_GONE)
		return not_there(visit, name);
	if (outcome == LINE_UNHEARD)
		return leave_request(visit, &request);
	TRY(line_explain(&visit->line, outcome));
	TRY(visit_ask(visit, &request));
	uint64_t places = visit->line.reply.values[0];
	if (!places)
		return not_there(visit, name);
	TRY(wait_for_tools(visit, places));
	if (count_ret)
		*count_ret = (size_t)__builtin_popcountll(places);
	return NULL;
}

struct latt_error *latt_detach(struct latt_process *process, const char *tool,
			       const struct latt_opts *given, size_t *count_ret)
{
	struct latt_opts opts;
	TRY(opts_read(given, LATT_KEEP, &opts));
	struct visit visit;
	struct latt_error *error = visit_init(&visit, process, &opts, VISIT_TO_DETACH);
	// It may be written as it was for the attach.
	char name[TOOL_NAME_SIZE];
	if (!error && tool && !has_tool(&visit.presence, tool)) {
		tool_name_of(tool, name);
		tool = has_tool(&visit.presence, name) ? name : tool;
	}
	if (!error)
		error = detach(&visit, tool, count_ret);
	error = visit_find_cause(&visit, error);
	visit_deinit(&visit);
	return error;
}
