// A rule: which tools go into which processes. docs/rules.md has the format of its file.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define RULE_FORMAT_VERSION 1
#define RULE_MAX_FILE_SIZE 65536
#define RULE_MAX_VALUES 256 // Of one key.

// In the order of what they cost to test.
enum rule_key {
	RULE_EXECUTABLE,
	RULE_NAME,
	RULE_USER,
	RULE_CGROUP,
	RULE_UNIT,
	RULE_MATCH_KEYS,
	RULE_TOOL = RULE_MATCH_KEYS,
	RULE_LIST_KEYS,
};

struct rule_value {
	char *text;
	int line;
	uid_t uid; // What a User= stands for, once the rule is in a set.
};

struct rule_list {
	struct rule_value *values;
	size_t count;
};

struct rule {
	char *name; // Its file's, less ".conf".
	struct rule_list lists[RULE_LIST_KEYS];
	bool exact, isolate, assume_seccomp_ok;
};

// What is wrong with a file, and what to do about it. The text may quote the file's bytes.
struct rule_fault {
	int line; // 0 for the file as a whole.
	char text[512];
};

// Fills in the fault, and returns false.
__attribute__((format(printf, 3, 4))) bool rule_fail(struct rule_fault *fault, int line,
						     const char *format, ...);

// Takes `text`, which is NULL if there was no memory for it.
bool rule_add(struct rule *rule, enum rule_key key, char *text, int line, struct rule_fault *fault);
void rule_deinit(struct rule *rule);
