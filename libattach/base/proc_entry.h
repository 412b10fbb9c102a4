// What the kernel says of a process in /proc, and whether that fits a pattern: for selections and
// for the daemon's rules. Neither its memory nor its files are read here, so nothing can hang. Each
// fact is fetched when it is first asked for.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct proc_entry {
	int directory;		       // It stays with this process, whoever gets the number next.
	char *executable;	       // NULL if it is out of our reach.
	char *name, *status, *cgroups; // NULL until read.
	pid_t parent;
	int64_t birth;
	uint64_t stack_start;
};

// Returns false for a process that has gone, a zombie and a kernel thread.
bool proc_entry_init(struct proc_entry *entry, pid_t pid);
void proc_entry_deinit(struct proc_entry *entry);

// These give "" or (uid_t)-1 once the process has gone.
const char *proc_entry_name(struct proc_entry *entry);
uid_t proc_entry_user(struct proc_entry *entry);
const char *proc_entry_cgroups(struct proc_entry *entry); // As in /proc/PID/cgroup.
const char *proc_entry_status(struct proc_entry *entry);  // As in /proc/PID/status.
const char *proc_entry_program(struct proc_entry *entry); // Its file's name, or else its own.

// A number that differs for a later process with this id and, unless address randomisation is off,
// after an exec.
uint64_t proc_entry_incarnation(const struct proc_entry *entry);

// A pattern is a glob, or the very text. `flags` are those of fnmatch().
bool pattern_fits(const char *pattern, const char *text, int flags);
bool proc_entry_runs(struct proc_entry *entry, const char *path_pattern);
bool proc_entry_is_named(struct proc_entry *entry, const char *pattern);
// In any hierarchy, and also by a cgroup below that.
bool proc_entry_is_in_cgroup(struct proc_entry *entry, const char *pattern);
bool proc_entry_is_in_unit(struct proc_entry *entry, const char *pattern);

// Cuts the next line, "N:controllers:path", from a copy of /proc/PID/cgroup. Returns its path, or
// NULL.
char *cgroups_next_path(char **rest, const char **controllers_ret);
