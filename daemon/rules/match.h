// Whether a rule chooses a process.
#pragma once

#include "daemon/rules/subject.h"

// Each key that the rule has must match, by any one of its values.
bool rule_matches(const struct rule *rule, struct subject *subject);
