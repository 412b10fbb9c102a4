// From the text of a rule's file to the rule. Nothing is looked up outside the text.
#pragma once

#include <stdio.h>

#include "daemon/rules/rule.h"

enum rule_parsed {
	RULE_BAD,
	RULE_BLANK, // Comments at most: a rule that is switched off.
	RULE_GOOD,
};

// Only RULE_GOOD sets `*ret`, which has no name yet, and only RULE_BAD sets `*fault_ret`.
enum rule_parsed rule_parse(const char *text, size_t size, struct rule *ret,
			    struct rule_fault *fault_ret);

// One line, with its name and what it says.
void rule_print(const struct rule *rule, FILE *stream);
