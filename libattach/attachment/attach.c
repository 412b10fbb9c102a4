#include "libattach/attachment/attach.h"

#include <stdio.h>
#include <string.h>

#include "libattach/attachment/attachment.h"
#include "libattach/attachment/each_thread.h"
#include "libattach/attachment/memory_cap.h"
#include "libattach/attachment/tool_spec.h"
#include "libattach/base/install.h"
#include "libattach/base/opts.h"
#include "libattach/base/scope.h"
#include "libattach/delivery/deliver.h"
#include "proto/macros.h"

struct attaching {
	struct visit visit;
	size_t tool_count;
	struct tool_spec tools[MAX_TOOLS];
	uint64_t handles[MAX_TOOLS];
	struct plan agent;
	struct attachment *attachment;
};

static bool is_kept(const struct presence *presence, const char *name)
{
	FOR_EACH (tool, presence->tools, MAX_TOOLS)
		if (tool->instance && tool->kept && (!name || strcmp(tool->name, name) == 0))
			return true;
	return false;
}

static bool asks_to_read_on(const struct attaching *attaching)
{
	FOR_EACH (tool, attaching->tools, attaching->tool_count)
		if (*tool->options || !is_kept(&attaching->visit.presence, tool->name))
			return false;
	return !(attaching->visit.opts.flags & (LATT_KEEP | LATT_FOLLOW));
}

static struct latt_error *open_attachment(struct visit *visit, uint32_t flags)
{
	struct agent_setup setup;
	visit_describe(visit, &setup);
	flags |= visit->opts.flags & LATT_EXACT ? OPEN_EXACT : 0;
	flags |= visit->opts.flags & LATT_FOLLOW ? OPEN_FOLLOW : 0;
	struct latt_error *error = visit_ask(
		visit, &(struct line_request){ OP_OPEN, flags, 0, &setup, sizeof(setup) });
	return error ? error_wrap(error, "cannot attach to process %d", visit->process->pid) : NULL;
}

static struct latt_error *read_on(struct attaching *attaching)
{
	struct visit *visit = &attaching->visit;
	enum line_outcome outcome = LINE_GONE;
	if (is_kept(&visit->presence, NULL))
		TRY(visit_greet_agent(visit, &outcome));
	if (outcome == LINE_GONE)
		return error_create(LATT_ERROR_NOT_FOUND,
				    "process %d has no kept tools to read from; name a tool, as in "
				    "--tool events",
				    visit->process->pid);
	TRY(line_explain(&visit->line, outcome));
	TRY(seccomp_check_our_thread(&visit->seccomp, visit->line.doorbell.tid));
	TRY(open_attachment(visit, OPEN_READ_ON));
	return attachment_connect(attaching->attachment, visit, false);
}

static struct latt_error *check_layout(const struct visit *visit)
{
	if (calibrate_found_thread_hooks(&visit->loader.layout))
		return NULL;
	return error_create(
		LATT_ERROR_UNSUPPORTED,
		"the glibc of process %d does not show where it keeps its threads, which "
		"tools need; use watch, inspect or load",
		visit->process->pid);
}

struct latt_error *attach_plan(const struct visit *visit, struct tool_spec *tools, size_t count,
			       struct plan *agent)
{
	if (visit->thread_source != THREADS_ONLY_MAIN)
		TRY(check_layout(visit));
	FOR_EACH (tool, tools, count) {
		tool->isolated = visit->opts.flags & LATT_ISOLATE;
		TRY(tool_spec_plan(tool, &visit->loader));
	}
	if (!visit->presence.agent) {
		AUTO_FREE char *path = NULL;
		TRY(install_path(AGENT_FILE_STEM ".so", &path));
		TRY(plan_init(agent, &visit->loader, path));
	}
	return NULL;
}

static struct latt_error *bring_in(struct attaching *attaching)
{
	struct visit *visit = &attaching->visit;
	struct delivery delivery;
	if (!visit->presence.agent && attaching->agent.count)
		TRY(deliver(visit, &attaching->agent, LOAD_RESIDENT, &delivery));
	// The agent tells what its own thread loads from what the program does.
	if (!visit->in_agent)
		TRY(visit_enter_agent(visit));
	for (size_t i = 0; i < attaching->tool_count; i++) {
		TRY(deliver(visit, &attaching->tools[i].plan, LOAD_RESIDENT, &delivery));
		attaching->handles[i] = delivery.handle;
	}
	return NULL;
}

static struct latt_error *add_tool(struct visit *visit, const struct tool_spec *tool,
				   uint64_t handle)
{
	char text[TOOL_NAME_SIZE + TOOL_OPTIONS_SIZE];
	char options[TOOL_OPTIONS_SIZE];
	snprintf(options, sizeof(options), "%s", tool->options);
	memory_cap_add(visit->process, tool->location, options, sizeof(options));
	int length = snprintf(text, sizeof(text), "%s%c%s", tool->name, '\0', options);
	struct latt_error *error = visit_ask(
		visit, &(struct line_request){ OP_ADD_TOOL, 0, handle, text, (size_t)length });
	return error ? error_wrap(error, "cannot start %s in process %d", tool->name,
				  visit->process->pid)
		     : NULL;
}

static struct latt_error *start_added_tools(struct attaching *attaching)
{
	struct visit *visit = &attaching->visit;
	struct latt_error *error = visit_ask(visit, &(struct line_request){ OP_START });
	uint64_t number = visit->line.reply.values[0];
	if (!error || !visit->line.reply.error || !number || number > attaching->tool_count)
		return error;
	return error_wrap(error, "cannot start %s in process %d", attaching->tools[number - 1].name,
			  visit->process->pid);
}

static struct latt_error *start_tools(struct attaching *attaching)
{
	struct visit *visit = &attaching->visit;
	bool keep = visit->opts.flags & LATT_KEEP;
	// All that can be known to fail beforehand does, while the target is untouched.
	TRY(attach_plan(visit, attaching->tools, attaching->tool_count, &attaching->agent));
	TRY(seccomp_check_hooks(&visit->seccomp));
	TRY(visit_begin(visit));
	TRY(check_layout(visit)); // By now it has a libpthread.
	TRY(bring_in(attaching));
	TRY(open_attachment(visit, keep ? OPEN_KEEP : 0));
	if (!keep)
		TRY(attachment_connect(attaching->attachment, visit, true));
	for (size_t i = 0; i < attaching->tool_count; i++)
		TRY(add_tool(visit, &attaching->tools[i], attaching->handles[i]));
	TRY(start_added_tools(attaching));
	visit->open = false;
	each_thread_borrow(visit);
	return NULL;
}

static struct latt_error *attach(struct attaching *attaching, const char *const *tools)
{
	struct visit *visit = &attaching->visit;
	for (size_t i = 0; i < attaching->tool_count; i++) {
		TRY(tool_spec_init(&attaching->tools[i], tools[i]));
		FOR_EACH (earlier, attaching->tools, i)
			if (strcmp(earlier->name, attaching->tools[i].name) == 0)
				return error_create(LATT_ERROR_INVALID,
						    "two of the tools are called %s; give it once, "
						    "or rename one's file",
						    earlier->name);
	}
	TRY(attachment_create(visit->process, visit->opts.timeout_ms, &attaching->attachment));
	if (!asks_to_read_on(attaching))
		return start_tools(attaching);
	// Kept tools have one reader, which may be a daemon's. Another that names them gets its
	// own.
	struct latt_error *error = read_on(attaching);
	if (!error || latt_error_code(error) != LATT_ERROR_BUSY || !attaching->tool_count)
		return error;
	latt_error_destroy(error);
	return start_tools(attaching);
}

struct latt_error *attach_to_one(struct latt_process *process, const char *const *tools,
				 size_t tool_count, const struct latt_opts *opts,
				 struct latt_attachment **ret)
{
	AUTO_FREE struct attaching *attaching = calloc(1, sizeof(*attaching));
	if (!attaching)
		return error_no_memory();
	attaching->tool_count = tool_count;
	struct latt_error *error = visit_init(&attaching->visit, process, opts, VISIT_TO_ATTACH);
	if (!error)
		error = attach(attaching, tools);
	error = visit_find_cause(&attaching->visit, error);
	visit_deinit(&attaching->visit);
	FOR_EACH (tool, attaching->tools, tool_count)
		tool_spec_deinit(tool);
	plan_deinit(&attaching->agent);
	if (error)
		attachment_destroy(attaching->attachment);
	else
		*ret = (struct latt_attachment *)attaching->attachment;
	return error;
}
