#include "libattach/broker/check.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/process/tasks.h"

static bool read_ids(const char *status, const char *name, uint32_t ret[3])
{
	char *at = (char *)file_field(status, name);
	for (int i = 0; at && i < 3; i++)
		ret[i] = (uint32_t)strtoul(at, &at, 10);
	return at;
}

// These return 0 or an errno value.
static int read_credentials(struct checked *checked, struct watch_grant *ret)
{
	const struct latt_process *process = &checked->process;
	struct stat namespace;
	if (fstatat(process->live_directory, "ns/user", &namespace, 0) < 0)
		return errno;
	AUTO_FREE char *status = task_read_status(process, process->live_tid);
	if (!status || !read_ids(status, "Uid", ret->uids) || !read_ids(status, "Gid", ret->gids))
		return ESRCH;
	ret->user_namespace = (uint32_t) namespace.st_ino;
	ret->capabilities = (uint64_t)file_field_number(status, "CapPrm", 16, -1);
	checked->parent = (pid_t)file_field_number(status, "PPid", 10, 0);
	return 0;
}

// Opening `mem` is the kernel's own test for PTRACE_ATTACH, with Yama and any other security
// module. It goes by this thread's effective ids and capabilities.
static int try_as_watcher(const struct latt_process *process, uint64_t capabilities)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct ours[2], theirs[2];
	if (syscall(SYS_capget, &header, ours) < 0)
		return EACCES;
	memcpy(theirs, ours, sizeof(ours));
	theirs[0].effective = (uint32_t)capabilities;
	theirs[1].effective = (uint32_t)(capabilities >> 32);
	if (syscall(SYS_capset, &header, theirs) < 0)
		return EACCES;
	AUTO_CLOSE int memory = openat(process->live_directory, "mem", O_RDONLY | O_CLOEXEC);
	int error = memory < 0 ? errno : 0;
	return syscall(SYS_capset, &header, ours) < 0 ? EACCES : error;
}

int checked_init(struct checked *checked, pid_t pid, uint64_t capabilities)
{
	*checked = (struct checked){ 0 };
	struct latt_process *process = &checked->process;
	process_init(process);
	process->pid = pid;
	if (!process_pin(process) || !process_follow_live_thread(process))
		return errno == EMFILE ? EMFILE : EAGAIN;
	struct watch_grant after = { 0 };
	int error = read_credentials(checked, &checked->grant);
	if (!error)
		error = try_as_watcher(process, capabilities);
	if (!error)
		error = read_credentials(checked, &after);
	// Anyone may open the `mem` of a thread that has none left.
	if (!task_has_memory(process, process->live_tid) || process_has_exited(process))
		return EAGAIN;
	if (error)
		return error == EPERM ? EACCES : error;
	if (memcmp(&checked->grant, &after, sizeof(after)) != 0)
		return EAGAIN;
	// Whoever may trace a process of another user namespace has CAP_SYS_PTRACE there.
	checked->grant.must_be_dumpable =
		!(capabilities >> CAP_SYS_PTRACE & 1) &&
		file_is_same(process->live_directory, "ns/user", AT_FDCWD, "/proc/self/ns/user");
	return 0;
}

void checked_deinit(struct checked *checked)
{
	process_deinit(&checked->process);
}
