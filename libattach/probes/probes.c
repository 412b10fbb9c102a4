#include "libattach/probes/probes.h"

#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <string.h>
#include <sys/ioctl.h>

#include "arch/engine.h"
#include "libattach/base/array.h"
#include "libattach/base/file.h"
#include "libattach/base/perf.h"
#include "libattach/base/scope.h"
#include "libattach/probes/libbpf.h"
#include "libattach/probes/multi_link.h"
#include "libattach/process/tasks.h"
#include "proto/macros.h"

// A thread that is born meanwhile may or may not have inherited a breakpoint, and gets its own.
// Each round can so take one more of its four debug registers.
#define BREAKPOINT_ROUNDS 3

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

static struct latt_error *make_multi(const struct probe_request *request, struct descriptors *ret)
{
	const struct latt_process *process = request->process;
	const struct sites *sites = request->sites;
	if (process->live_tid != process->pid)
		return error_create(LATT_ERROR_UNSUPPORTED,
				    "uprobe_multi needs the main thread of process %d, which has "
				    "exited; use --via breakpoint",
				    process->pid);
	errno = EOPNOTSUPP;
	int program = request->programs->has_multi
			      ? programs_for_loader(request->programs, PROGRAM_MULTI)
			      : -1;
	if (program >= 0 &&
	    descriptors_add(ret, multi_link_create(program, process->pid, sites->fd, sites->count,
						   sites->offsets, sites->distances)))
		return NULL;
	return explain(errno, "a uprobe_multi", "CAP_BPF and CAP_PERFMON", "Linux 6.10 or later");
}

// Returns a descriptor that holds both the event and the program's link to it; or -1.
static int link_perf_event(struct perf_event_attr *attributes, const struct latt_process *process,
			   pid_t tid, int program, uint64_t cookie)
{
	if (program < 0)
		return -1;
	attributes->size = sizeof(*attributes);
	attributes->sample_period = 1;
	attributes->disabled = 1;
	AUTO_CLOSE int event = perf_open(attributes, tid, PERF_ANY_CPU);
	if (event < 0)
		return -1;
	// The number could have gone to another's thread.
	if (!task_exists(process, tid)) {
		errno = ESRCH;
		return -1;
	}
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
	AUTO_CLOSE int link = libbpf.bpf_link_create(program, event, BPF_PERF_EVENT, &options);
	return link >= 0 && ioctl(event, PERF_EVENT_IOC_ENABLE, 0) == 0 ? take_fd(&link) : -1;
}

static struct latt_error *make_uprobes(const struct probe_request *request, struct descriptors *ret)
{
	const struct latt_process *process = request->process;
	const struct sites *sites = request->sites;
	const struct fd_path path = file_path_of(sites->fd);
	char type[16];
	bool made = file_read_at(AT_FDCWD, type, sizeof(type),
				 "/sys/bus/event_source/devices/uprobe/type") > 0;
	for (size_t i = 0; made && i < sites->count; i++) {
		struct perf_event_attr attributes = { .type = (uint32_t)strtoul(type, NULL, 10),
						      .uprobe_path = (uintptr_t)path.text,
						      .probe_offset = sites->offsets[i] };
		made = descriptors_add(
			ret, link_perf_event(&attributes, process, process->live_tid,
					     programs_for_loader(request->programs, PROGRAM_UPROBE),
					     sites->distances[i]));
	}
	return made ? NULL
		    : explain(errno, "a uprobe", "CAP_SYS_ADMIN", "one with CONFIG_UPROBE_EVENTS");
}

static bool add_breakpoint(const struct probe_request *request, pid_t tid, struct descriptors *ret)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_BREAKPOINT,
					      .bp_type = HW_BREAKPOINT_X,
					      .bp_addr = request->r_brk,
					      .bp_len = ARCH_BREAKPOINT_LENGTH,
					      .exclude_kernel = 1,
					      .inherit = 1,
					      .inherit_thread = 1,
					      .remove_on_exec = 1 };
	int program = programs_for_loader(request->programs, PROGRAM_BREAKPOINT);
	return descriptors_add(ret,
			       link_perf_event(&attributes, request->process, tid, program, 0)) ||
	       errno == ESRCH;
}

static struct latt_error *make_breakpoints(const struct probe_request *request,
					   struct descriptors *ret)
{
	AUTO_FREE pid_t *done = NULL;
	size_t done_count = 0, fresh = 1;
	for (int round = 0; round < BREAKPOINT_ROUNDS && fresh; round++) {
		size_t count = 0;
		pid_t *tids = tasks_list(request->process, &count);
		int error = 0;
		fresh = 0;
		FOR_EACH (tid, tids, count) {
			if (error || (done && bsearch(tid, done, done_count, sizeof(*tid),
						      array_compare_ints)))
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
			qsort(done, done_count, sizeof(*done), array_compare_ints);
	}
	return NULL;
}

struct latt_error *probes_make(const struct probe_request *request, enum loader_program which,
			       struct descriptors *ret)
{
	if (which == PROGRAM_BREAKPOINT)
		return make_breakpoints(request, ret);
	return which == PROGRAM_MULTI ? make_multi(request, ret) : make_uprobes(request, ret);
}
