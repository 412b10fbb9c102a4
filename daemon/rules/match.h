// Whether a rule chooses a process.
#pragma once

#include "daemon/rules/rule.h"
#include "libattach/base/proc_entry.h"

// Each key that the rule has must match, by any one of its values.
bool rule_matches(const struct rule *rule, struct proc_entry *subject);
