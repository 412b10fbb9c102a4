#include "daemon/rules/match.h"

#include "proto/macros.h"

static bool value_matches(enum rule_key key, const struct rule_value *value,
			  struct proc_entry *subject)
{
	static bool (*const tests[RULE_MATCH_KEYS])(struct proc_entry *, const char *) = {
		[RULE_EXECUTABLE] = proc_entry_runs,
		[RULE_NAME] = proc_entry_is_named,
		[RULE_CGROUP] = proc_entry_is_in_cgroup,
		[RULE_UNIT] = proc_entry_is_in_unit,
	};
	return key == RULE_USER ? value->uid == proc_entry_user(subject)
				: tests[key](subject, value->text);
}

static bool key_matches(const struct rule *rule, enum rule_key key, struct proc_entry *subject)
{
	FOR_EACH (value, rule->lists[key].values, rule->lists[key].count)
		if (value_matches(key, value, subject))
			return true;
	return !rule->lists[key].count;
}

bool rule_matches(const struct rule *rule, struct proc_entry *subject)
{
	for (enum rule_key key = 0; key < RULE_MATCH_KEYS; key++)
		if (!key_matches(rule, key, subject))
			return false;
	return true;
}
