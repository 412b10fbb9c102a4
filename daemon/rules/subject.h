// A process as rules see it: what the kernel says of it in /proc. Neither its memory nor its files
// are read here. Each fact is fetched when a rule first asks for it.
#pragma once

#include "daemon/rules/rule.h"

struct subject {
	int directory; // In /proc. It stays with this process, whoever gets the number next.
	char *executable;
	char *name, *status, *cgroups; // NULL until read.
};

// Returns false for what no rule may choose: a process that has gone or is out of our reach, a
// kernel thread, and any lateattachd.
bool subject_init(struct subject *subject, pid_t pid);
void subject_deinit(struct subject *subject);

// These give "" or (uid_t)-1 once the process has gone.
const char *subject_name(struct subject *subject);
uid_t subject_user(struct subject *subject);
const char *subject_cgroups(struct subject *subject); // As in /proc/PID/cgroup.
const char *subject_status(struct subject *subject);  // As in /proc/PID/status.

// A number that differs for a later process with this id and, unless address randomisation is off,
// after an exec.
uint64_t subject_incarnation(const struct subject *subject);
