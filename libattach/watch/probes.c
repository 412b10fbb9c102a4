#include "libattach/watch/probes.h"

#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "libattach/arch/arch.h"
#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/process/tasks.h"
#include "libattach/watch/libbpf.h"
#include "libattach/watch/multi_link.h"
#include "libattach/watch/sites.h"
#include "proto/macros.h"

// A thread that is born meanwhile may or may not have inherited a breakpoint, and gets its own.
// Each round can so take one more of its four debug registers.
#define BREAKPOINT_ROUNDS 3
#define FD_PATH_SIZE 48

static struct latt_error *explain(int number, const char *what, const char *right,
				  const char *feature)
{
	if (number == EPERM || number == EACCES)
		return error_create(LATT_ERROR_PERMISSION,
				    "we may not set %s; use sudo, or get %s outside any sandbox",
				    what, right);
	if (number == EMFILE || number == ENOMEM || number == ENOSPC)
		return error_create(
			LATT_ERROR_SYSTEM,
			"there is no room for %s (%s); raise our limits, or use another "
			"route",
			what, strerror(number));
	return error_create(LATT_ERROR_UNSUPPORTED,
			    "this kernel cannot set %s (%s); use another route, or %s", what,
			    strerror(number), feature);
}

// The kernel accepts a probe that it then does not place, as in a page that the process has
// changed.
static struct latt_error *check_placed(const struct probe_request *request,
				       const struct sites *sites)
{
	const struct latt_process *process = request->loader->process;
	FOR_EACH (distance, sites->distances, sites->count)
		if (!arch_is_trap(&process->reader, request->r_brk - *distance))
			return error_create(
				LATT_ERROR_UNSUPPORTED,
				"the kernel did not place our uprobes in process %d; use "
				"--via breakpoint",
				process->pid);
	return NULL;
}

typedef struct latt_error *uprobe_maker(const struct probe_request *request,
					const struct sites *sites, const char *path,
					struct descriptors *ret);

static struct latt_error *make_at_sites(const struct probe_request *request, uprobe_maker *make,
					struct descriptors *ret)
{
	struct sites sites;
	struct latt_error *error = sites_init(&sites, request->loader, request->r_brk);
	char path[FD_PATH_SIZE];
	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", sites.fd);
	if (!error)
		error = make(request, &sites, path, ret);
	if (!error)
		error = check_placed(request, &sites);
	sites_deinit(&sites);
	return error;
}

static struct latt_error *make_multi(const struct probe_request *request, const struct sites *sites,
				     const char *path, struct descriptors *ret)
{
	const struct latt_process *process = request->loader->process;
	if (process->live_tid != process->pid)
		return error_create(LATT_ERROR_UNSUPPORTED,
				    "uprobe_multi needs the main thread of process %d, which has "
				    "exited; use --via breakpoint",
				    process->pid);
	errno = EOPNOTSUPP;
	int program =
		request->kernel->has_multi ? kernel_program(request->kernel, PROGRAM_MULTI) : -1;
	if (program >= 0 &&
	    descriptors_add(ret, multi_link_create(program, process->pid, path, sites->count,
						   sites->offsets, sites->distances)))
		return NULL;
	return explain(errno, "a uprobe_multi", "CAP_BPF and CAP_PERFMON", "Linux 6.10 or later");
}

struct latt_error *probes_make_multi(const struct probe_request *request, struct descriptors *ret)
{
	return make_at_sites(request, make_multi, ret);
}

// Returns a descriptor that holds both the event and the program's link to it; or -1.
static int link_perf_event(struct perf_event_attr *attributes, pid_t tid, int program,
			   uint64_t cookie)
{
	if (program < 0)
		return -1;
	attributes->size = sizeof(*attributes);
	attributes->sample_period = 1;
	attributes->disabled = 1;
	AUTO_CLOSE int event =
		(int)syscall(SYS_perf_event_open, attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (event < 0)
		return -1;
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
	AUTO_CLOSE int link = libbpf.bpf_link_create(program, event, BPF_PERF_EVENT, &options);
	return link >= 0 && ioctl(event, PERF_EVENT_IOC_ENABLE, 0) == 0 ? take_fd(&link) : -1;
}

static struct latt_error *make_uprobes(const struct probe_request *request,
				       const struct sites *sites, const char *path,
				       struct descriptors *ret)
{
	char type[16];
	bool made = file_read_at(AT_FDCWD, type, sizeof(type),
				 "/sys/bus/event_source/devices/uprobe/type") > 0;
	for (size_t i = 0; made && i < sites->count; i++) {
		struct perf_event_attr attributes = { .type = (uint32_t)strtoul(type, NULL, 10),
						      .uprobe_path = (uintptr_t)path,
						      .probe_offset = sites->offsets[i] };
		made = descriptors_add(
			ret, link_perf_event(&attributes, request->loader->process->live_tid,
					     kernel_program(request->kernel, PROGRAM_UPROBE),
					     sites->distances[i]));
	}
	return made ? NULL
		    : explain(errno, "a uprobe", "CAP_SYS_ADMIN", "one with CONFIG_UPROBE_EVENTS");
}

struct latt_error *probes_make_uprobes(const struct probe_request *request, struct descriptors *ret)
{
	return make_at_sites(request, make_uprobes, ret);
}

static int compare_tids(const void *a, const void *b)
{
	return *(const pid_t *)a - *(const pid_t *)b;
}

static bool add_breakpoint(const struct probe_request *request, pid_t tid, struct descriptors *ret)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_BREAKPOINT,
					      .bp_type = HW_BREAKPOINT_X,
					      .bp_addr = request->r_brk,
					      .bp_len = sizeof(long),
					      .exclude_kernel = 1,
					      .inherit = 1,
					      .inherit_thread = 1,
					      .remove_on_exec = 1 };
	int program = kernel_program(request->kernel, PROGRAM_BREAKPOINT);
	return descriptors_add(ret, link_perf_event(&attributes, tid, program, 0)) ||
	       errno == ESRCH;
}

struct latt_error *probes_make_breakpoints(const struct probe_request *request,
					   struct descriptors *ret)
{
	AUTO_FREE pid_t *done = NULL;
	size_t done_count = 0, fresh = 1;
	for (int round = 0; round < BREAKPOINT_ROUNDS && fresh; round++) {
		size_t count = 0;
		pid_t *tids = tasks_list(request->loader->process, &count);
		int error = 0;
		fresh = 0;
		FOR_EACH (tid, tids, count) {
			if (error ||
			    (done && bsearch(tid, done, done_count, sizeof(*tid), compare_tids)))
				continue;
			fresh++;
			error = add_breakpoint(request, *tid, ret) ? 0 : errno;
		}
		free(done);
		done = tids;
		done_count = count;
		if (error)
			return explain(error, "a hardware breakpoint for each thread",
				       "CAP_PERFMON", "a machine that has debug registers");
		if (done)
			qsort(done, done_count, sizeof(*done), compare_tids);
	}
	return NULL;
}
