// The `events` tool: it passes on every namespace, library, TLS module, key, thread and runtime,
// and the phases and forks of the process.
//
//   only=library+thread   just these groups: namespace, library, tls, key, thread, runtime, process
//   ours                  also lateattach's own thread and libraries
#include <lateattach/tool.h>
#include <string.h>

const struct latt_tool_info latt_tool_info = {
	.size = sizeof(latt_tool_info),
	.flags = LATT_TOOL_MULTIPLE | LATT_TOOL_SEES_OURS,
};

static const struct group {
	const char *name;
	enum latt_event_kind birth, death;
} groups[] = {
	{ "namespace", LATT_EVENT_NAMESPACE_CREATE, LATT_EVENT_NAMESPACE_DESTROY },
	{ "library", LATT_EVENT_LIBRARY_LOAD, LATT_EVENT_LIBRARY_UNLOAD },
	{ "tls", LATT_EVENT_TLS_MODULE, 0 },
	{ "key", LATT_EVENT_KEY_CREATE, LATT_EVENT_KEY_DELETE },
	{ "thread", LATT_EVENT_THREAD_START, LATT_EVENT_THREAD_EXIT },
	{ "runtime", LATT_EVENT_RUNTIME_INIT, LATT_EVENT_RUNTIME_FINI },
	{ "process", LATT_EVENT_PROCESS_PHASE, LATT_EVENT_PROCESS_FORK },
};

#define GROUP_COUNT (sizeof(groups) / sizeof(groups[0]))

static void pass_on(struct latt_tool *tool, const struct latt_event *event, void *show_ours)
{
	if (!event->ours || show_ours)
		latt_forward(tool, event);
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
			latt_log(tool,
				 "'%.*s' is not a group; use namespace, library, tls, key, thread, "
				 "runtime or process",
				 (int)length, list);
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
		if (!(chosen >> i & 1))
			continue;
		result = latt_subscribe(tool, groups[i].birth, pass_on, show_ours);
		if (!result && groups[i].death)
			result = latt_subscribe(tool, groups[i].death, pass_on, show_ours);
	}
	return result;
}
