#include "daemon/rules/wish.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/rules/match.h"
#include "libattach/base/array.h"
#include "libattach/base/tool_name.h"
#include "proto/macros.h"

static bool has_tool(struct json_object *tools, const char *text)
{
	FOR_EACH_JSON (tool, tools)
		if (strcmp(json_object_get_string(tool), text) == 0)
			return true;
	return false;
}

// It replaces an earlier rule's tool of the same name.
static void add_tool(struct json_object *tools, const char *text)
{
	size_t index = 0;
	while (index < json_count(tools) &&
	       !tool_names_clash(json_object_get_string(json_object_array_get_idx(tools, index)),
				 text))
		index++;
	json_object_array_put_idx(tools, index, json_text(text));
}

static bool add_name(struct wish *wish, const char *name)
{
	char *longer;
	if (asprintf(&longer, "%s%s%s", wish->name ? wish->name : "", wish->name ? "," : "", name) <
	    0)
		return false;
	free(wish->name);
	wish->name = longer;
	return true;
}

// One rule is enough to ask for exactness or isolation, but all must agree to take a risk.
static bool combine(struct wish *wish, pid_t pid)
{
	bool exact = false, isolate = false, assume_seccomp_ok = true;
	wish->parameters = json_object_new_object();
	json_add(wish->parameters, "pid", json_int(pid));
	struct json_object *tools = json_add(wish->parameters, "tools", json_object_new_array());
	FOR_EACH (rule, wish->rules, wish->count) {
		if (!add_name(wish, (*rule)->name))
			return false;
		exact |= (*rule)->exact;
		isolate |= (*rule)->isolate;
		assume_seccomp_ok &= (*rule)->assume_seccomp_ok;
		const struct rule_list *list = &(*rule)->lists[RULE_TOOL];
		FOR_EACH (tool, list->values, list->count)
			add_tool(tools, tool->text);
	}
	if (exact)
		json_add(wish->parameters, "exact", json_object_new_boolean(true));
	if (isolate)
		json_add(wish->parameters, "isolate", json_object_new_boolean(true));
	if (assume_seccomp_ok)
		json_add(wish->parameters, "assume_seccomp_ok", json_object_new_boolean(true));
	return true;
}

bool wish_init(struct wish *wish, const struct rule_set *set, struct proc_entry *subject, pid_t pid)
{
	*wish = (struct wish){ 0 };
	FOR_EACH (rule, set->rules, set->count) {
		if (!rule_matches(rule, subject))
			continue;
		const struct rule **slot = ARRAY_APPEND(wish->rules, wish->count);
		if (!slot)
			return false;
		*slot = rule;
	}
	return !wish->count || combine(wish, pid);
}

void wish_deinit(struct wish *wish)
{
	free(wish->rules);
	free(wish->name);
	json_object_put(wish->parameters);
}

static bool agrees_on(const struct wish *wish, struct json_object *parameters, const char *flag)
{
	return json_member_int(wish->parameters, flag) == json_member_int(parameters, flag);
}

enum wish_fit wish_compare(const struct wish *wish, struct json_object *parameters)
{
	struct json_object *wanted = json_member(wish->parameters, "tools");
	struct json_object *given = json_member(parameters, "tools");
	FOR_EACH_JSON (tool, given)
		if (!has_tool(wanted, json_object_get_string(tool)))
			return WISH_OTHER;
	if (json_count(wanted) > json_count(given))
		return WISH_MORE;
	bool same = wish->count && agrees_on(wish, parameters, "exact") &&
		    agrees_on(wish, parameters, "isolate");
	return same ? WISH_SAME : WISH_OTHER;
}
