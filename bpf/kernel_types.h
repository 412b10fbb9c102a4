// The few fields that we read of the kernel's structures. libbpf finds where the running kernel has
// them, so no kernel headers are needed.
#pragma once

#include "machine.h"

#define RELOCATED __attribute__((preserve_access_index))

#define CLONE_THREAD 0x10000
#define SIGNAL_GROUP_EXIT 0x4
#define MAX_PID_NS_LEVEL 32

struct ns_common {
	unsigned int inum;
} RELOCATED;

struct pid_namespace {
	struct ns_common ns;
} RELOCATED;

// Each structure that an access begins at costs libbpf a search through all the kernel's types.
// This one has been the same since Linux 4.15, so accesses to it are plain.
struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
} RELOCATED;

typedef struct {
	int counter;
} RELOCATED atomic_t;

struct signal_struct {
	atomic_t live;
	int group_exit_code;
	unsigned int flags;
} RELOCATED;

struct user_namespace {
	struct ns_common ns;
} RELOCATED;

typedef struct {
	unsigned int val;
} RELOCATED kuid_t;

typedef struct {
	unsigned int val;
} RELOCATED kgid_t;

struct cred {
	kuid_t uid, euid, suid;
	kgid_t gid, egid, sgid;
	struct {
		unsigned long long bits;
	} cap_permitted;
	struct user_namespace *user_ns;
} RELOCATED;

// Whether a process is dumpable has been kept in three ways. libbpf ignores what follows "___".
struct mm_struct {
	unsigned long flags;
} RELOCATED;

struct mm_struct___bitmap {
	struct {
		unsigned long bits;
	} flags;
} RELOCATED;

enum task_dumpable {
	TASK_DUMPABLE_OFF
};

struct task_exec_state {
	enum task_dumpable dumpable;
} RELOCATED;

struct task_struct___exec_state {
	struct task_exec_state *exec_state;
} RELOCATED;

struct task_struct {
	const struct cred *cred;
	struct mm_struct *mm;
	int on_cpu;
	int exit_code;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct signal_struct *signal;
	struct thread_struct thread;
} RELOCATED;

struct linux_binprm {
	const char *interp;
} RELOCATED;
