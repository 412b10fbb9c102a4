// The daemon's log: the journal under systemd, with fields; else standard error.
#pragma once

#include <sys/types.h>
#include <syslog.h>

#include "proto/json.h"

// What is NULL or 0 is left out, but for the user, of whom there is none without a `caller`.
struct journal_fields {
	pid_t caller;
	uid_t user;
	const char *method;
	pid_t target;
	const char *code; // What is to be loaded.
	const char *rule;
	const char *error;
};

// `fields` may be NULL. Control characters are escaped.
__attribute__((format(printf, 3, 4))) void
journal(int priority, const struct journal_fields *fields, const char *format, ...);

void journal_refusal(const struct journal_fields *fields, struct json_object *failure);
