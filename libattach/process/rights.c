#include "libattach/process/rights.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/process/cgroup.h"
#include "libattach/process/tasks.h"

// The first of the real, effective and saved ids that is not `ours`, or -1.
static long other_id(const char *status, const char *name, unsigned int ours)
{
	char *at = (char *)file_field(status, name);
	for (int i = 0; at && i < 3; i++) {
		long id = strtol(at, &at, 10);
		if (id != ours)
			return id;
	}
	return -1;
}

static struct latt_error *explain_yama(const char *whom, bool capable)
{
	char text[16];
	file_read_at(AT_FDCWD, text, sizeof(text), "/proc/sys/kernel/yama/ptrace_scope");
	long scope = strtol(text, NULL, 10);
	if (scope >= 3)
		return error_create(LATT_ERROR_PERMISSION,
				    "Yama forbids tracing %s, or any other "
				    "(kernel.yama.ptrace_scope is %ld); only a reboot lowers that",
				    whom, scope);
	if (!scope || capable)
		return NULL;
	struct latt_error *error =
		error_create(LATT_ERROR_PERMISSION,
			     "Yama forbids tracing %s (kernel.yama.ptrace_scope is %ld); use "
			     "sudo%s, or set that to 0",
			     whom, scope, scope == 1 ? ", have it call prctl(PR_SET_PTRACER)" : "");
	return error_suggest(error, "sudo sysctl kernel.yama.ptrace_scope=0");
}

static uint64_t own_capabilities(void)
{
	AUTO_FREE char *own = task_read_own_status();
	return own ? (uint64_t)file_field_number(own, "CapEff", 16, 0) : 0;
}

bool rights_have_capability(int capability)
{
	return own_capabilities() >> capability & 1;
}

struct latt_error *rights_check_yama(void)
{
	return explain_yama("a process that we did not start",
			    rights_have_capability(CAP_SYS_PTRACE));
}

// The kernel's own checks, in its order, for a caller without CAP_SYS_PTRACE.
static struct latt_error *explain_credentials(const struct latt_process *process,
					      const char *status, uint64_t our_capabilities)
{
	pid_t pid = process->pid;
	long user = other_id(status, "Uid", geteuid()), group = other_id(status, "Gid", getegid());
	if (user >= 0 || group >= 0)
		return error_create(
			LATT_ERROR_PERMISSION,
			"process %d has another owner (%s %ld); run as that owner, or as "
			"root with CAP_SYS_PTRACE",
			pid, user >= 0 ? "user" : "group", user >= 0 ? user : group);
	// The kernel gives a non-dumpable process's files in /proc to root.
	struct stat file;
	if (fstatat(process->directory, "mem", &file, 0) == 0 && file.st_uid != geteuid())
		return error_create(
			LATT_ERROR_PERMISSION,
			"process %d is non-dumpable, since it changed its ids or asked to "
			"be; use sudo",
			pid);
	if (file_field_number(status, "CapPrm", 16, 0) & ~our_capabilities)
		return error_create(LATT_ERROR_PERMISSION,
				    "process %d has capabilities that we lack; use sudo", pid);
	return NULL;
}

struct latt_error *rights_explain(const struct latt_process *process)
{
	AUTO_FREE char *status = task_read_status(process, process->pid);
	if (!status)
		return process_gone_error(process);
	uint64_t capabilities = own_capabilities();
	bool capable = capabilities >> CAP_SYS_PTRACE & 1;
	struct latt_error *error =
		capable ? NULL : explain_credentials(process, status, capabilities);
	if (error)
		return geteuid() ? SUGGEST_SUDO(error, process->pid) : error;
	char whom[32];
	snprintf(whom, sizeof(whom), "process %d", process->pid);
	TRY(explain_yama(whom, capable));
	return error_create(
		LATT_ERROR_PERMISSION,
		"a security module, our seccomp filter or a user namespace forbids tracing "
		"process %d, or it is non-dumpable; run as root outside the sandbox, or "
		"give the container CAP_SYS_PTRACE",
		process->pid);
}

struct latt_error *rights_check_untraced(const struct latt_process *process, pid_t tid)
{
	pid_t tracer = (pid_t)task_status_number(process, tid, "TracerPid", 0);
	char name[64];
	// A tracer that has no name is on its way out.
	if (!tracer || file_read_at(AT_FDCWD, name, sizeof(name), "/proc/%d/comm", tracer) <= 0 ||
	    file_read_at(AT_FDCWD, (char[2]){ 0 }, 2, "/proc/self/task/%d/comm", tracer) >= 0)
		return NULL;
	return error_create(LATT_ERROR_BUSY,
			    "process %d is being traced by %.*s (pid %d); detach that first",
			    process->pid, (int)strcspn(name, "\n"), name, tracer);
}

struct latt_error *rights_stopped_error(const struct latt_process *process)
{
	return error_suggest(
		error_create(LATT_ERROR_BUSY,
			     "process %d is stopped; resume it first, with kill -CONT %d",
			     process->pid, process->pid),
		"kill -CONT %d", process->pid);
}

struct latt_error *rights_check_runnable(const struct latt_process *process)
{
	struct task_stat stat;
	if (task_read_stat(process, process->live_tid, &stat) && stat.state == 'T')
		return rights_stopped_error(process);
	return cgroup_check_thawed(process->live_directory, process->pid);
}
