#include "libattach/watch/kernel.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "libattach/base/array.h"
#include "libattach/base/file.h"
#include "libattach/base/scope.h"
#include "libattach/process/tasks.h"
#include "libattach/watch/libbpf.h"
#include "libattach/watch/multi_link.h"
#include "proto/macros.h"

#define ENOUGH (-ECANCELED)

extern const char watch_programs[], watch_programs_end[];

static const char *const loader_programs[PROGRAM_COUNT] = { "latt_multi", "latt_uprobe",
							    "latt_breakpoint" };
// Ends are attached before beginnings, though no process is watched until all are.
static const char *const tracepoints[][2] = { { "latt_exit", "sched_process_exit" },
					      { "latt_exec", "sched_process_exec" },
					      { "latt_new_task", "task_newtask" } };

static struct latt_error *check_prerequisites(void)
{
	AUTO_FREE char *status =
		file_read_all_at(AT_FDCWD, "/proc/thread-self/status", TASK_STATUS_LIMIT);
	int64_t held = status ? file_field_number(status, "CapEff", 16, 0) : -1;
	if (!(held >> CAP_SYS_ADMIN & 1) && !(held >> CAP_BPF & held >> CAP_PERFMON & 1))
		return error_create(LATT_ERROR_PERMISSION,
				    "kernel probes need CAP_BPF and CAP_PERFMON; use sudo");
	if (access("/sys/kernel/btf/vmlinux", R_OK) < 0)
		return error_create(
			LATT_ERROR_UNSUPPORTED,
			"kernel probes need /sys/kernel/btf/vmlinux; mount /sys, or use "
			"a kernel with CONFIG_DEBUG_INFO_BTF");
	return NULL;
}

static struct latt_error *explain(int number, const char *what)
{
	if (number == EPERM || number == EACCES)
		return error_create(
			LATT_ERROR_PERMISSION,
			"a container, sandbox or kernel lockdown forbids %s; run as root "
			"outside it",
			what);
	if (number == ENOSYS)
		return error_create(LATT_ERROR_UNSUPPORTED,
				    "this kernel has no BPF; use one with CONFIG_BPF_SYSCALL");
	if (number == ENOMEM || number == EMFILE)
		return error_create(LATT_ERROR_SYSTEM, "%s failed (%s); raise our limits", what,
				    strerror(number));
	return error_create(LATT_ERROR_UNSUPPORTED,
			    "%s failed (%s); use Linux 5.17 or later, with CONFIG_BPF_EVENTS", what,
			    strerror(number));
}

static struct bpf_program *program_named(const struct bpf_object *object, const char *name)
{
	return libbpf.bpf_object__find_program_by_name(object, name);
}

// The first object has the maps and the tracepoints' programs. Later ones share its maps.
static int load(const struct bpf_object *first, enum loader_program which, struct bpf_object **ret)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "lateattach");
	struct bpf_object *object = *ret = libbpf.bpf_object__open_mem(
		watch_programs, (uintptr_t)watch_programs_end - (uintptr_t)watch_programs,
		&options);
	if (!object)
		return errno;
	for (size_t i = 0; i < PROGRAM_COUNT; i++)
		libbpf.bpf_program__set_autoload(program_named(object, loader_programs[i]),
						 i == which);
	FOR_EACH (names, tracepoints, ARRAY_SIZE(tracepoints))
		libbpf.bpf_program__set_autoload(program_named(object, (*names)[0]), !first);
	libbpf.bpf_program__set_expected_attach_type(
		program_named(object, loader_programs[PROGRAM_MULTI]),
		(enum bpf_attach_type)ATTACH_UPROBE_MULTI);
	int error = 0;
	for (struct bpf_map *map = NULL;
	     first && !error && (map = libbpf.bpf_object__next_map(object, map));)
		error = -libbpf.bpf_map__reuse_fd(map, libbpf.bpf_object__find_map_fd_by_name(
							       first, libbpf.bpf_map__name(map)));
	return error ? error : -libbpf.bpf_object__load(object);
}

// libbpf has one printer for the whole process, and by default that writes to stderr.
static int load_quietly(const struct bpf_object *first, enum loader_program which,
			struct bpf_object **ret)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	pthread_mutex_lock(&lock);
	libbpf_print_fn_t printer = libbpf.libbpf_set_print(NULL);
	if (secure_getenv("LATEATTACH_DEBUG_BPF"))
		libbpf.libbpf_set_print(printer);
	int error = load(first, which, ret);
	libbpf.libbpf_set_print(printer);
	pthread_mutex_unlock(&lock);
	return error;
}

int kernel_program(struct kernel *kernel, enum loader_program which)
{
	const struct bpf_program *program = program_named(kernel->object, loader_programs[which]);
	if (libbpf.bpf_program__autoload(program))
		return libbpf.bpf_program__fd(program);
	struct bpf_object **later = &kernel->later[which];
	int error = *later ? 0 : load_quietly(kernel->object, which, later);
	if (!error)
		return libbpf.bpf_program__fd(program_named(*later, loader_programs[which]));
	libbpf.bpf_object__close(*later);
	*later = NULL;
	errno = error;
	return -1;
}

static int on_record(void *context, void *data, size_t size)
{
	struct kernel *kernel = context;
	kernel->records_read++;
	return kernel->handle(kernel->context, data) ? 0 : ENOUGH;
}

static int open_maps(struct kernel *kernel)
{
	kernel->layouts = libbpf.bpf_object__find_map_fd_by_name(kernel->object, "layouts");
	kernel->states = libbpf.bpf_object__find_map_fd_by_name(kernel->object, "states");
	kernel->ring_fd = libbpf.bpf_object__find_map_fd_by_name(kernel->object, "ring");
	void *control = mmap(NULL, sizeof(*kernel->control), PROT_READ | PROT_WRITE, MAP_SHARED,
			     libbpf.bpf_object__find_map_fd_by_name(kernel->object, "control"), 0);
	if (control == MAP_FAILED)
		return errno;
	kernel->control = control;
	kernel->ring = libbpf.ring_buffer__new(kernel->ring_fd, on_record, kernel, NULL);
	return kernel->ring ? 0 : errno;
}

struct latt_error *kernel_init(struct kernel *kernel, enum loader_program likely,
			       bool follows_children, record_handler *handle, void *context)
{
	*kernel = (struct kernel){ .handle = handle, .context = context };
	TRY(check_prerequisites());
	TRY(libbpf_load());
	struct stat namespace;
	if (stat("/proc/self/ns/pid", &namespace) < 0)
		return error_from_errno(errno, "cannot tell our own PID namespace");
	kernel->has_multi = multi_link_is_usable();
	if (likely == PROGRAM_COUNT)
		likely = kernel->has_multi ? PROGRAM_MULTI : PROGRAM_UPROBE;
	int error = load_quietly(NULL, likely, &kernel->object);
	if (!error)
		error = open_maps(kernel);
	if (error)
		return explain(error, "loading BPF programs");
	kernel->control->pid_namespace = (uint32_t) namespace.st_ino;
	kernel->control->follows_children = follows_children;
	FOR_EACH (names, tracepoints, ARRAY_SIZE(tracepoints)) {
		int program = libbpf.bpf_program__fd(program_named(kernel->object, (*names)[0]));
		if (!descriptors_add(&kernel->tracepoints,
				     libbpf.bpf_raw_tracepoint_open((*names)[1], program)))
			return explain(errno, "attaching to tracepoints");
	}
	return NULL;
}

void kernel_deinit(struct kernel *kernel)
{
	if (!kernel->object)
		return;
	descriptors_close(&kernel->tracepoints);
	libbpf.ring_buffer__free(kernel->ring);
	if (kernel->control)
		munmap(kernel->control, sizeof(*kernel->control));
	FOR_EACH (object, kernel->later, PROGRAM_COUNT)
		libbpf.bpf_object__close(*object);
	libbpf.bpf_object__close(kernel->object);
	*kernel = (struct kernel){ 0 };
}

bool kernel_read(struct kernel *kernel)
{
	return libbpf.ring_buffer__consume(kernel->ring) >= 0;
}

bool kernel_prepare_to_sleep(struct kernel *kernel)
{
	__atomic_store_n(&kernel->control->reader_asleep, 1, __ATOMIC_SEQ_CST);
	return poll(&(struct pollfd){ kernel->ring_fd, POLLIN, 0 }, 1, 0) == 0;
}

int kernel_set_layout(const struct kernel *kernel, pid_t pid, const struct watch_layout *layout)
{
	return -libbpf.bpf_map_update_elem(kernel->layouts, &pid, layout, BPF_EXIST);
}

int kernel_add_process(const struct kernel *kernel, pid_t pid, const struct watch_layout *layout)
{
	int error = -libbpf.bpf_map_update_elem(kernel->layouts, &pid, layout, BPF_NOEXIST);
	return error ? error
		     : -libbpf.bpf_map_update_elem(kernel->states, &pid, &(struct watch_state){ 0 },
						   BPF_ANY);
}

void kernel_remove_process(const struct kernel *kernel, pid_t pid)
{
	libbpf.bpf_map_delete_elem(kernel->states, &pid);
	libbpf.bpf_map_delete_elem(kernel->layouts, &pid);
}

bool kernel_read_state(const struct kernel *kernel, pid_t pid, struct watch_state *ret)
{
	return libbpf.bpf_map_lookup_elem(kernel->states, &pid, ret) == 0;
}

bool kernel_read_layout(const struct kernel *kernel, pid_t pid, struct watch_layout *ret)
{
	return libbpf.bpf_map_lookup_elem(kernel->layouts, &pid, ret) == 0;
}

// The walk starts over if its last key has been removed, so some may come twice.
pid_t *kernel_list_processes(const struct kernel *kernel, size_t *count_ret)
{
	pid_t *pids = NULL, pid, *slot = NULL;
	*count_ret = 0;
	while (*count_ret < (size_t)4 * WATCH_MAX_PROCESSES &&
	       libbpf.bpf_map_get_next_key(kernel->states, slot, &pid) == 0 &&
	       (slot = ARRAY_APPEND(pids, *count_ret)))
		*slot = pid;
	return pids;
}
