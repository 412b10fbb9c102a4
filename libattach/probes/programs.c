#include "libattach/probes/programs.h"

#include <linux/capability.h>
#include <string.h>
#include <sys/stat.h>

#include "libattach/base/scope.h"
#include "libattach/probes/libbpf.h"
#include "libattach/probes/multi_link.h"
#include "libattach/process/rights.h"
#include "proto/macros.h"

extern const char watch_programs[], watch_programs_end[];
extern const char guarded_programs[], guarded_programs_end[];

static const char *const loader_programs[PROGRAM_COUNT] = { "latt_multi", "latt_uprobe",
							    "latt_breakpoint" };
// Ends are attached before beginnings, though no process is watched until all are.
static const char *const tracepoints[][2] = { { "latt_exit", "sched_process_exit" },
					      { "latt_exec", "sched_process_exec" },
					      { "latt_new_task", "task_newtask" } };

bool programs_are_permitted(void)
{
	return rights_have_capability(CAP_SYS_ADMIN) ||
	       (rights_have_capability(CAP_BPF) && rights_have_capability(CAP_PERFMON));
}

static struct latt_error *check_prerequisites(void)
{
	if (!programs_are_permitted())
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
			    "%s failed (%s); use Linux 6.1 or later, with CONFIG_BPF_EVENTS", what,
			    strerror(number));
}

// Our tables grow as they are filled. Before Linux 6.1 a tracing program that uses such a table
// makes the kernel log a warning, taint itself and, with panic_on_warn, halt. A perf event's
// program is refused for it quietly, so we try that kind first. Returns 0 or an errno value.
static int try_growing_table(void)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_NO_PREALLOC);
	AUTO_CLOSE int table = libbpf.bpf_map_create(BPF_MAP_TYPE_HASH, NULL, sizeof(int),
						     sizeof(int), 1, &options);
	if (table < 0)
		return -table;
	const struct bpf_insn code[] = {
		{ .code = BPF_LD | BPF_DW, .src_reg = BPF_PSEUDO_MAP_FD, .imm = table },
		{ 0 }, // The upper half of that.
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	AUTO_CLOSE int program = libbpf.bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "GPL", code,
						      ARRAY_SIZE(code), NULL);
	return program < 0 ? -program : 0;
}

static struct bpf_program *program_named(const struct bpf_object *object, const char *name)
{
	return libbpf.bpf_object__find_program_by_name(object, name);
}

// The first object has the maps and the tracepoints' programs. Later ones share its maps.
static int load(const struct programs *programs, enum loader_program which, struct bpf_object **ret)
{
	const struct bpf_object *first = programs->object;
	const char *image = programs->guarded ? guarded_programs : watch_programs;
	const char *end = programs->guarded ? guarded_programs_end : watch_programs_end;
	struct bpf_object *object = *ret = libbpf_open(image, end);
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

static int load_quietly(const struct programs *programs, enum loader_program which,
			struct bpf_object **ret)
{
	libbpf_hush();
	int error = load(programs, which, ret);
	libbpf_unhush();
	return error;
}

int programs_for_loader(struct programs *programs, enum loader_program which)
{
	const struct bpf_program *program = program_named(programs->object, loader_programs[which]);
	if (libbpf.bpf_program__autoload(program))
		return libbpf.bpf_program__fd(program);
	struct bpf_object **later = &programs->later[which];
	int error = *later ? 0 : load_quietly(programs, which, later);
	if (!error)
		return libbpf.bpf_program__fd(program_named(*later, loader_programs[which]));
	libbpf.bpf_object__close(*later);
	*later = NULL;
	errno = error;
	return -1;
}

static int open_maps(struct programs *programs, const struct watch_settings *settings)
{
	__auto_type find = libbpf.bpf_object__find_map_fd_by_name;
	programs->layouts = find(programs->object, "layouts");
	programs->states = find(programs->object, "states");
	programs->grants = find(programs->object, "grants");
	programs->ring = find(programs->object, "ring");
	programs->control = find(programs->object, "control");
	return -libbpf.bpf_map_update_elem(find(programs->object, "settings"), &(uint32_t){ 0 },
					   settings, BPF_ANY);
}

struct latt_error *programs_init(struct programs *programs, enum loader_program likely,
				 struct watch_settings settings)
{
	*programs = (struct programs){ .guarded = settings.guarded };
	TRY(check_prerequisites());
	TRY(libbpf_load());
	struct stat namespace;
	if (stat("/proc/self/ns/pid", &namespace) < 0)
		return error_from_errno(errno, "cannot tell our own PID namespace");
	settings.pid_namespace = (uint32_t) namespace.st_ino;
	programs->has_multi = multi_link_is_usable();
	if (likely >= PROGRAM_COUNT)
		likely = programs->has_multi ? PROGRAM_MULTI : PROGRAM_UPROBE;
	int error = try_growing_table();
	if (!error)
		error = load_quietly(programs, likely, &programs->object);
	if (!error)
		error = open_maps(programs, &settings);
	if (error)
		return explain(error, "loading BPF programs");
	FOR_EACH (names, tracepoints, ARRAY_SIZE(tracepoints)) {
		int program = libbpf.bpf_program__fd(program_named(programs->object, (*names)[0]));
		if (!descriptors_add(&programs->tracepoints,
				     libbpf.bpf_raw_tracepoint_open((*names)[1], program)))
			return explain(errno, "attaching to tracepoints");
	}
	return NULL;
}

void programs_deinit(struct programs *programs)
{
	if (!programs->object)
		return;
	descriptors_close(&programs->tracepoints);
	FOR_EACH (object, programs->later, PROGRAM_COUNT)
		libbpf.bpf_object__close(*object);
	libbpf.bpf_object__close(programs->object);
	*programs = (struct programs){ 0 };
}

static void remove_process(const struct programs *programs, pid_t pid)
{
	libbpf.bpf_map_delete_elem(programs->states, &pid);
	libbpf.bpf_map_delete_elem(programs->layouts, &pid);
	libbpf.bpf_map_delete_elem(programs->grants, &pid);
}

// It begins with no grant, whatever an earlier process of that number has left.
static int add_process(const struct programs *programs, pid_t pid,
		       const struct watch_layout *layout)
{
	int error = -libbpf.bpf_map_update_elem(programs->layouts, &pid, layout, BPF_NOEXIST);
	if (error)
		return error;
	libbpf.bpf_map_delete_elem(programs->grants, &pid);
	error = -libbpf.bpf_map_update_elem(programs->states, &pid, &(struct watch_state){ 0 },
					    BPF_ANY);
	if (error)
		remove_process(programs, pid);
	return error;
}

int programs_use_table(const struct programs *programs, enum table_op op, pid_t pid,
		       union table_value *value)
{
	switch (op) {
	case TABLE_ADD:
		return add_process(programs, pid, &value->layout);
	case TABLE_REMOVE:
		remove_process(programs, pid);
		return 0;
	case TABLE_SET_LAYOUT:
		return -libbpf.bpf_map_update_elem(programs->layouts, &pid, value, BPF_EXIST);
	case TABLE_READ_LAYOUT:
		return -libbpf.bpf_map_lookup_elem(programs->layouts, &pid, value);
	case TABLE_READ_STATE:
		return -libbpf.bpf_map_lookup_elem(programs->states, &pid, value);
	case TABLE_NEXT:
		return -libbpf.bpf_map_get_next_key(programs->states, pid ? &pid : NULL, value);
	case TABLE_RENEW:
		return 0;
	}
	return EINVAL;
}
