#include "libattach/probes/task_iterator.h"

#include <string.h>
#include <sys/syscall.h>

#include "libattach/base/scope.h"
#include "libattach/probes/libbpf.h"
#include "libattach/probes/programs.h"

extern const char registers_program[], registers_program_end[];

// union bpf_iter_link_info, as it is from Linux 6.1.
struct task_choice {
	uint32_t tid, pid, pidfd, unused;
};

static int load(struct task_iterator *iterator)
{
	iterator->object = libbpf_open(registers_program, registers_program_end);
	int error = iterator->object ? -libbpf.bpf_object__load(iterator->object) : errno;
	if (error)
		return error;
	iterator->program = libbpf.bpf_program__fd(
		libbpf.bpf_object__find_program_by_name(iterator->object, "latt_registers"));
	iterator->guard = libbpf.bpf_object__find_map_fd_by_name(iterator->object, "guard");
	return 0;
}

struct latt_error *task_iterator_init(struct task_iterator *iterator)
{
	*iterator = (struct task_iterator){ 0 };
	if (!programs_are_permitted())
		return error_create(LATT_ERROR_PERMISSION,
				    "the BPF task iterator needs CAP_BPF and CAP_PERFMON; use sudo "
				    "or --daemon");
	TRY(libbpf_load());
	libbpf_hush();
	int error = load(iterator);
	libbpf_unhush();
	if (!error)
		error = task_iterator_read(iterator, (pid_t)syscall(SYS_gettid), NULL,
					   &(struct saved_registers){ 0 });
	return error ? error_create(LATT_ERROR_UNSUPPORTED,
				    "the BPF task iterator does not work here (%s); use Linux 6.1 "
				    "or later with BTF, outside any sandbox",
				    strerror(error))
		     : NULL;
}

void task_iterator_deinit(struct task_iterator *iterator)
{
	if (iterator->object)
		libbpf.bpf_object__close(iterator->object);
	iterator->object = NULL;
}

int task_iterator_read(const struct task_iterator *iterator, pid_t tid,
		       const struct watch_grant *grant, struct saved_registers *ret)
{
	// 0 would choose every thread on the machine.
	if (tid <= 0)
		return ESRCH;
	struct registers_guard guard = { grant != NULL,
					 grant ? *grant : (struct watch_grant){ 0 } };
	if (libbpf.bpf_map_update_elem(iterator->guard, &(uint32_t){ 0 }, &guard, BPF_ANY) < 0)
		return errno;
	struct task_choice choice = { (uint32_t)tid };
	LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = (void *)&choice,
		    .iter_info_len = sizeof(choice));
	AUTO_CLOSE int link =
		libbpf.bpf_link_create(iterator->program, 0, BPF_TRACE_ITER, &options);
	AUTO_CLOSE int output = link < 0 ? -1 : libbpf.bpf_iter_create(link);
	// Before Linux 6.1 the choice is accepted and ignored, and every thread on the machine
	// comes. Up to 6.11 a thread other than the main one may not be found.
	struct saved_registers found[2];
	ssize_t length = output < 0 ? -1 : read(output, found, sizeof(found));
	if (length != sizeof(*ret))
		return length < 0 ? errno : length ? EOPNOTSUPP : ESRCH;
	*ret = found[0];
	return 0;
}
