// The `events` tool: it passes on every namespace, library, TLS module, key, thread and runtime,
// and the phases and forks of the process.
//
//   only=library+thread   just these groups of events
//   ours                  also lateattach's own thread and libraries
#include <lateattach/tool.h>
#include <string.h>

#include "tools/words.h"

const struct latt_tool_info latt_tool_info = {
	.size = sizeof(latt_tool_info),
	.flags = LATT_TOOL_MULTIPLE | LATT_TOOL_SEES_OURS,
};

#define DEFAULT_GROUPS "namespace+library+init+tls+key+thread+runtime+process"

static void pass_on(struct latt_tool *tool, const struct latt_event *event, void *show_ours)
{
	if (!event->ours || show_ours)
		latt_forward(tool, event);
}

// As latt_event_group(), but GPUs are left to their own tool.
static const char *group_of(struct latt_tool *tool, int kind)
{
	const char *group = latt_event_group(tool, kind);
	return group && strcmp(group, "gpu") == 0 ? "" : group;
}

static bool names_groups(struct latt_tool *tool, const char *list)
{
	char known[WORDS_SIZE] = "";
	const char *group;
	for (int kind = 1; (group = group_of(tool, kind)); kind++)
		if (*group)
			words_add(known, group);
	const char *unknown = words_find_unknown(list, known);
	if (unknown)
		latt_log(tool, "'%.*s' is not a group; give some of %s", word_length(unknown),
			 unknown, known);
	return !unknown;
}

int latt_tool_init(struct latt_tool *tool)
{
	const char *chosen = latt_option(tool, "only") ?: DEFAULT_GROUPS, *group;
	void *show_ours = latt_option(tool, "ours") ? tool : NULL;
	if (!names_groups(tool, chosen))
		return -EINVAL;
	int result = words_have(chosen, "fini") ? latt_stay_for_destructors(tool, true) : 0;
	for (int kind = 1; !result && (group = group_of(tool, kind)); kind++)
		if (words_have(chosen, group))
			result = latt_subscribe(tool, kind, pass_on, show_ours);
	return result;
}
