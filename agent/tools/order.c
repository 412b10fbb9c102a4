#include "agent/tools/order.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "agent/agent.h"
#include "proto/macros.h"

#define SEPARATORS ", "

// The tools in their present order, and the newcomer last. Sets of them are bits by that index.
struct graph {
	size_t count;
	struct tool *tools[MAX_TOOLS];
	uint64_t earlier[MAX_TOOLS]; // Those that must run before each one, however indirectly.
};

// Moves `*list` to its next word, and returns the length of that: 0 at the end.
static size_t find_word(const char **list)
{
	if (!*list)
		return 0;
	*list += strspn(*list, SEPARATORS);
	return strcspn(*list, SEPARATORS);
}

static bool has_word(const char *list, const char *word, size_t length)
{
	for (size_t each; (each = find_word(&list)); list += each)
		if (each == length && strncmp(list, word, length) == 0)
			return true;
	return false;
}

static bool is_stated_before(const struct tool *first, const struct tool *second)
{
	const char *first_name = tool_name(first), *second_name = tool_name(second);
	return strcmp(first_name, second_name) != 0 &&
	       (has_word(first->info.before, second_name, strlen(second_name)) ||
		has_word(second->info.after, first_name, strlen(first_name)));
}

static void build_graph(struct tool *newcomer, struct graph *graph)
{
	*graph = (struct graph){ 0 };
	FOR_EACH_TOOL_IN_ORDER (tool)
		if (tool->state != TOOL_FREE)
			graph->tools[graph->count++] = tool;
	graph->tools[graph->count++] = newcomer;
	for (size_t i = 0; i < graph->count; i++) {
		for (size_t j = 0; j < graph->count; j++) {
			const struct tool *first = graph->tools[i], *second = graph->tools[j];
			if (is_stated_before(first, second) ||
			    (i < j && first->settled && second->settled))
				graph->earlier[j] |= 1ULL << i;
		}
	}
	// Paths through the newcomer are left out, so that a cycle can be told from its two ends.
	for (size_t via = 0; via + 1 < graph->count; via++)
		for (size_t i = 0; i + 1 < graph->count; i++)
			if (graph->earlier[i] >> via & 1)
				graph->earlier[i] |= graph->earlier[via];
}

static bool find_conflict(const struct graph *graph, char *message, size_t size)
{
	const char *claim = graph->tools[graph->count - 1]->info.claims;
	for (size_t length; (length = find_word(&claim)); claim += length) {
		for (size_t i = 0; i + 1 < graph->count; i++) {
			if (!has_word(graph->tools[i]->info.claims, claim, length))
				continue;
			snprintf(message, size,
				 "it claims '%.*s' for itself, and so does %s; run one at a time",
				 (int)length, claim, tool_name(graph->tools[i]));
			return true;
		}
	}
	return false;
}

// There was none before, so any cycle goes through the newcomer.
static bool find_cycle(const struct graph *graph, char *message, size_t size)
{
	size_t last = graph->count - 1;
	const struct tool *newcomer = graph->tools[last];
	for (size_t i = 0; i < last; i++) {
		for (size_t j = 0; j < last; j++) {
			const struct tool *next = graph->tools[i], *previous = graph->tools[j];
			if (!is_stated_before(newcomer, next) ||
			    !is_stated_before(previous, newcomer))
				continue;
			if (i == j)
				snprintf(message, size,
					 "it must run both before and after %s; run one at a time",
					 tool_name(next));
			else if (graph->earlier[j] >> i & 1)
				snprintf(message, size,
					 "it must run before %s and after %s, which run the other "
					 "way round; %s",
					 tool_name(next), tool_name(previous),
					 next->settled && previous->settled
						 ? "detach them and start all three together"
						 : "leave one out");
			else
				continue;
			return true;
		}
	}
	return false;
}

static bool is_preferred(const struct tool *tool, const struct tool *other)
{
	return tool->info.priority != other->info.priority
		       ? tool->info.priority > other->info.priority
		       : tool_instance(tool) < tool_instance(other);
}

static void sort(const struct graph *graph, struct order *ret)
{
	uint64_t placed = 0;
	for (ret->count = 0; ret->count < graph->count; ret->count++) {
		size_t best = graph->count;
		for (size_t i = 0; i < graph->count; i++)
			if (!(placed >> i & 1) && !(graph->earlier[i] & ~placed) &&
			    (best == graph->count ||
			     is_preferred(graph->tools[i], graph->tools[best])))
				best = i;
		if (best == graph->count)
			return; // Only in a cycle, which was refused.
		placed |= 1ULL << best;
		ret->tools[ret->count] = graph->tools[best];
		graph->tools[best]->rank = (int)ret->count;
	}
}

bool order_admit(struct tool *newcomer)
{
	struct courier *courier = &agent->courier;
	struct graph graph;
	build_graph(newcomer, &graph);
	char message[TOOL_MESSAGE_SIZE];
	if (find_conflict(&graph, message, sizeof(message)) ||
	    find_cycle(&graph, message, sizeof(message))) {
		courier_fail(courier, EINVAL, message, NULL);
		return false;
	}
	if (!courier_enter_loader(courier))
		return false;
	agent_lock();
	sort(&graph, &agent->order);
	agent_unlock();
	loader_guard_leave(&courier->guard);
	return true;
}
