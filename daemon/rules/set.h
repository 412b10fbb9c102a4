// The rules of one directory: read, trusted, and with their users and paths looked up.
#pragma once

#include "daemon/rules/rule.h"

#define RULE_SET_MAX_FILES 1024

struct rule_set {
	struct rule *rules; // By name.
	size_t count;
};

// Gets "PATH:LINE: what is wrong", which is safe to print.
typedef void rule_complaint(const char *message);

// Complains once for each bad file, and returns how many were. The good ones are in `*ret`.
// A directory that does not exist has no rules.
size_t rule_set_load(const char *directory, rule_complaint *complain, struct rule_set *ret);
void rule_set_deinit(struct rule_set *set);

// Whether each tool is there, and safe from other users. Loading checks this too.
bool rule_check_tools(const struct rule *rule, struct rule_fault *fault);
