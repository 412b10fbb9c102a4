#include "libattach/broker/warden.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>

#include "libattach/broker/check.h"
#include "libattach/probes/libbpf.h"
#include "libattach/probes/probes.h"
#include "libattach/process/maps.h"
#include "libattach/process/tasks.h"

#define AUTO_CHECKED __attribute__((cleanup(checked_deinit)))

static struct latt_error *refusal(pid_t pid)
{
	return error_create(LATT_ERROR_PERMISSION,
			    "the broker does not find process %d yours to watch, or it is "
			    "changing; try again, or use sudo",
			    pid);
}

// To be asked after the look-up by number.
static bool is_charge(const struct charge *charge, pid_t pid)
{
	return pid == charge->pid && poll(&(struct pollfd){ charge->pidfd, POLLIN, 0 }, 1, 0) == 0;
}

static struct latt_error *check_charge(const struct charge *charge)
{
	AUTO_CHECKED struct checked checked;
	int error = checked_init(&checked, charge->pid, charge->capabilities);
	if ((error && error != EAGAIN) || !is_charge(charge, charge->pid))
		return refusal(charge->pid);
	return NULL;
}

struct latt_error *warden_init(struct warden *warden, const struct charge *charge,
			       enum loader_program likely, bool follows_children)
{
	*warden = (struct warden){ charge, follows_children };
	TRY(check_charge(charge));
	return programs_init(
		&warden->programs, likely,
		(struct watch_settings){ .follows_children = follows_children, .guarded = true });
}

void warden_deinit(struct warden *warden)
{
	programs_deinit(&warden->programs);
}

static bool read_state(const struct warden *warden, pid_t pid, struct watch_state *ret)
{
	return libbpf.bpf_map_lookup_elem(warden->programs.states, &pid, ret) == 0;
}

static bool is_granted(const struct warden *warden, pid_t pid, const struct watch_state *state)
{
	struct watch_grant grant;
	return libbpf.bpf_map_lookup_elem(warden->programs.grants, &pid, &grant) == 0 &&
	       watch_grant_is_current(&grant, state) && !state->exit_dropped;
}

// A new one must be our charge, or the child of one that is watched.
static bool belongs(const struct warden *warden, const struct checked *checked)
{
	struct watch_state parent;
	return is_charge(warden->charge, checked->process.pid) ||
	       (warden->follows_children && read_state(warden, checked->parent, &parent) &&
		!parent.exit_dropped);
}

// The state is read before the check. So an exec at any later moment voids the grant, and so does
// the number going to another process.
static int grant(const struct warden *warden, pid_t pid, bool is_new)
{
	struct watch_state state;
	if (!read_state(warden, pid, &state))
		return EAGAIN;
	AUTO_CHECKED struct checked checked;
	int error = checked_init(&checked, pid, warden->charge->capabilities);
	if (error)
		return error;
	if (is_new && !belongs(warden, &checked))
		return EACCES;
	checked.grant.born_ns = state.born_ns;
	checked.grant.hushes = state.hushes;
	return -libbpf.bpf_map_update_elem(warden->programs.grants, &pid, &checked.grant, BPF_ANY);
}

// Even a process that is quiet shows its exec and exit, so the first check comes before it is
// added.
static int add(const struct warden *warden, pid_t pid, union table_value *value)
{
	AUTO_CHECKED struct checked checked;
	int error = checked_init(&checked, pid, warden->charge->capabilities);
	if (!error && !belongs(warden, &checked))
		error = EACCES;
	if (!error)
		error = programs_use_table(&warden->programs, TABLE_ADD, pid, value);
	if (error)
		return error;
	error = grant(warden, pid, true);
	if (error)
		programs_use_table(&warden->programs, TABLE_REMOVE, pid, value);
	return error;
}

int warden_use_table(struct warden *warden, enum table_op op, pid_t pid, union table_value *value)
{
	if (op == TABLE_ADD)
		return add(warden, pid, value);
	if (op == TABLE_RENEW)
		return grant(warden, pid, false);
	int error = programs_use_table(&warden->programs, op, pid, value);
	if (op == TABLE_READ_STATE && !error && !is_granted(warden, pid, &value->state))
		value->state.quiet_births = 0;
	return error;
}

// A uprobe stays through exec, also of a setuid program, so the watcher has no say in where it
// goes. We know that only for a loader which we can trust enough to parse. A breakpoint changes no
// code, and ends at exec.
static struct latt_error *choose_sites(const struct mapping *mapping, pid_t pid, struct sites *ret)
{
	TRY(sites_init_own(ret));
	struct stat own;
	if (fstat(ret->fd, &own) == 0 && own.st_ino == mapping->inode)
		return NULL;
	return error_create(LATT_ERROR_UNSUPPORTED,
			    "the daemon sets uprobes only on the system's loader, and process %d "
			    "has another; use --via breakpoint, or sudo",
			    pid);
}

struct latt_error *warden_arm(struct warden *warden, pid_t pid, uint64_t r_brk,
			      enum loader_program which, struct sites *sites_ret,
			      struct descriptors *ret)
{
	struct watch_state before, after;
	if (which >= PROGRAM_COUNT || !read_state(warden, pid, &before))
		return refusal(pid);
	AUTO_CHECKED struct checked checked;
	if (checked_init(&checked, pid, warden->charge->capabilities))
		return refusal(pid);
	struct mapping mapping;
	if (!maps_query(&checked.process, r_brk, &mapping) || !mapping.executable || !mapping.inode)
		return error_create(LATT_ERROR_UNSUPPORTED,
				    "r_brk of process %d is not in the code of a file; use --via "
				    "snapshots",
				    pid);
	if (which != PROGRAM_BREAKPOINT)
		TRY(choose_sites(&mapping, pid, sites_ret));
	const struct probe_request request = { &warden->programs, &checked.process, r_brk,
					       sites_ret };
	TRY(probes_make(&request, which, ret));
	// They must have gone into the program that we checked.
	if (!read_state(warden, pid, &after) || after.execs != before.execs ||
	    process_has_exited(&checked.process))
		return refusal(pid);
	return NULL;
}

struct latt_error *warden_init_iterator(const struct charge *charge, struct task_iterator *iterator)
{
	TRY(check_charge(charge));
	return task_iterator_init(iterator);
}

// The program compares the thread with the grant both before and after it copies the registers.
int warden_read_registers(const struct charge *charge, const struct task_iterator *iterator,
			  pid_t tid, struct saved_registers *ret)
{
	AUTO_CHECKED struct checked checked;
	if (checked_init(&checked, charge->pid, charge->capabilities) ||
	    !is_charge(charge, charge->pid) || !task_exists(&checked.process, tid))
		return EACCES;
	struct saved_registers saved;
	int error = task_iterator_read(iterator, tid, &checked.grant, &saved);
	if (!error && !task_exists(&checked.process, tid))
		return ESRCH;
	if (!error)
		*ret = saved;
	return error;
}
