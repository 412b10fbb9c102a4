// The `events` tool: it passes on every namespace, library, TLS module, key, thread and runtime,
// and the phases and forks of the process.
//
//   only=library+thread   just these groups, which are named below
//   ours                  also lateattach's own thread and libraries
#include <lateattach/tool.h>
#include <stdio.h>
#include <string.h>

const struct latt_tool_info latt_tool_info = {
	.size = sizeof(latt_tool_info),
	.flags = LATT_TOOL_MULTIPLE | LATT_TOOL_SEES_OURS,
};

static const struct group {
	const char *name;
	bool by_default;
	enum latt_event_kind kinds[7]; // Up to a 0.
} groups[] = {
	{ "namespace", true, { LATT_EVENT_NAMESPACE_CREATE, LATT_EVENT_NAMESPACE_DESTROY } },
	{ "library", true, { LATT_EVENT_LIBRARY_LOAD, LATT_EVENT_LIBRARY_UNLOAD } },
	{ "init", true, { LATT_EVENT_LIBRARY_INIT_BEGIN, LATT_EVENT_LIBRARY_INIT_END } },
	{ "fini", false, { LATT_EVENT_LIBRARY_FINI_BEGIN, LATT_EVENT_LIBRARY_FINI_END } },
	{ "loader", false, { LATT_EVENT_LOADER_STATE } },
	{ "tls", true, { LATT_EVENT_TLS_MODULE } },
	{ "key", true, { LATT_EVENT_KEY_CREATE, LATT_EVENT_KEY_DELETE } },
	{ "thread",
	  true,
	  { LATT_EVENT_THREAD_CREATE, LATT_EVENT_THREAD_START, LATT_EVENT_THREAD_EXIT } },
	{ "runtime",
	  true,
	  { LATT_EVENT_RUNTIME_INIT, LATT_EVENT_RUNTIME_FINI, LATT_EVENT_ROLE_TAKE,
	    LATT_EVENT_ROLE_DROP, LATT_EVENT_OBJECT_CREATE, LATT_EVENT_OBJECT_DESTROY } },
	{ "openmp", false, { LATT_EVENT_OPENMP_REGION_ENTER, LATT_EVENT_OPENMP_REGION } },
	{ "mpi", false, { LATT_EVENT_MPI_CALL } },
	{ "perfstubs", false, { LATT_EVENT_PERFSTUBS_TIMER, LATT_EVENT_PERFSTUBS_COUNTER } },
	{ "process", true, { LATT_EVENT_PROCESS_PHASE, LATT_EVENT_PROCESS_FORK } },
};

#define GROUP_COUNT (sizeof(groups) / sizeof(groups[0]))

static void pass_on(struct latt_tool *tool, const struct latt_event *event, void *show_ours)
{
	if (!event->ours || show_ours)
		latt_forward(tool, event);
}

static void refuse_group(struct latt_tool *tool, const char *name, size_t length)
{
	char names[GROUP_COUNT * sizeof(", longest-name")] = "";
	for (size_t i = 0, used = 0; i < GROUP_COUNT && used < sizeof(names); i++) {
		const char *before = i == GROUP_COUNT - 1 ? " or " : ", ";
		used += snprintf(names + used, sizeof(names) - used, "%s%s", i ? before : "",
				 groups[i].name);
	}
	latt_log(tool, "'%.*s' is not a group; use %s", (int)length, name, names);
}

// Returns a bit for each group that the list names, or 0 if it names something else.
static unsigned int parse_groups(struct latt_tool *tool, const char *list)
{
	unsigned int chosen = 0;
	do {
		size_t length = strcspn(list, "+"), i = 0;
		while (i < GROUP_COUNT && (strlen(groups[i].name) != length ||
					   strncmp(groups[i].name, list, length) != 0))
			i++;
		if (i == GROUP_COUNT) {
			refuse_group(tool, list, length);
			return 0;
		}
		chosen |= 1U << i;
		list += length;
	} while (*list++);
	return chosen;
}

int latt_tool_init(struct latt_tool *tool)
{
	const char *only = latt_option(tool, "only");
	void *show_ours = latt_option(tool, "ours") ? tool : NULL;
	unsigned int chosen = only ? parse_groups(tool, only) : ~0U;
	int result = chosen ? 0 : -1;
	for (size_t i = 0; i < GROUP_COUNT && !result; i++) {
		if (only ? !(chosen >> i & 1) : !groups[i].by_default)
			continue;
		if (groups[i].kinds[0] == LATT_EVENT_LIBRARY_FINI_BEGIN)
			result = latt_stay_for_destructors(tool, true);
		for (const enum latt_event_kind *kind = groups[i].kinds; *kind && !result; kind++)
			result = latt_subscribe(tool, *kind, pass_on, show_ours);
	}
	return result;
}
