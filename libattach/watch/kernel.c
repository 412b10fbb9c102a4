#include "libattach/watch/kernel.h"

#include <poll.h>
#include <sys/mman.h>

#include "libattach/base/array.h"
#include "libattach/base/scope.h"
#include "libattach/broker/client.h"
#include "libattach/probes/libbpf.h"

#define ENOUGH (-ECANCELED)

static int on_record(void *context, void *data, size_t size)
{
	struct kernel *kernel = context;
	return kernel->handle(kernel->context, data) ? 0 : ENOUGH;
}

static struct latt_error *map_ring(struct kernel *kernel, int ring, int control)
{
	kernel->ring_fd = ring;
	void *page = mmap(NULL, sizeof(*kernel->control), PROT_READ | PROT_WRITE, MAP_SHARED,
			  control, 0);
	if (page != MAP_FAILED) {
		kernel->control = page;
		kernel->ring = libbpf.ring_buffer__new(ring, on_record, kernel, NULL);
	}
	return kernel->ring ? NULL : error_from_errno(errno, "cannot map the kernel's ring");
}

struct latt_error *kernel_init(struct kernel *kernel, enum loader_program likely,
			       bool follows_children, record_handler *handle, void *context)
{
	*kernel = (struct kernel){ .handle = handle, .context = context };
	if (!broker_is_there() || programs_are_permitted()) {
		TRY(programs_init(&kernel->programs, likely,
				  (struct watch_settings){ .follows_children = follows_children }));
		return map_ring(kernel, kernel->programs.ring, kernel->programs.control);
	}
	TRY(libbpf_load());
	int ring;
	AUTO_CLOSE int control = -1;
	TRY(broker_begin(likely, follows_children, &kernel->broker, &ring, &control));
	kernel->brokered = true;
	return map_ring(kernel, ring, control);
}

void kernel_deinit(struct kernel *kernel)
{
	if (kernel->ring)
		libbpf.ring_buffer__free(kernel->ring);
	if (kernel->control)
		munmap(kernel->control, sizeof(*kernel->control));
	if (kernel->brokered) {
		close(kernel->ring_fd);
		broker_end(kernel->broker);
	}
	programs_deinit(&kernel->programs);
	*kernel = (struct kernel){ 0 };
}

bool kernel_has_lost_broker(const struct kernel *kernel)
{
	return kernel->brokered && poll(&(struct pollfd){ kernel->broker, POLLIN, 0 }, 1, 0) > 0;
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

static int use_table(const struct kernel *kernel, enum table_op op, pid_t pid,
		     union table_value *value)
{
	return kernel->brokered ? broker_use_table(kernel->broker, op, pid, value)
				: programs_use_table(&kernel->programs, op, pid, value);
}

int kernel_add_process(const struct kernel *kernel, pid_t pid, const struct watch_layout *layout)
{
	return use_table(kernel, TABLE_ADD, pid, &(union table_value){ .layout = *layout });
}

int kernel_renew_process(const struct kernel *kernel, pid_t pid)
{
	return use_table(kernel, TABLE_RENEW, pid, &(union table_value){ 0 });
}

int kernel_set_layout(const struct kernel *kernel, pid_t pid, const struct watch_layout *layout)
{
	return use_table(kernel, TABLE_SET_LAYOUT, pid, &(union table_value){ .layout = *layout });
}

void kernel_remove_process(const struct kernel *kernel, pid_t pid)
{
	use_table(kernel, TABLE_REMOVE, pid, &(union table_value){ 0 });
}

bool kernel_read_state(const struct kernel *kernel, pid_t pid, struct watch_state *ret)
{
	union table_value value = { 0 };
	if (use_table(kernel, TABLE_READ_STATE, pid, &value))
		return false;
	*ret = value.state;
	return true;
}

bool kernel_read_layout(const struct kernel *kernel, pid_t pid, struct watch_layout *ret)
{
	union table_value value = { 0 };
	if (use_table(kernel, TABLE_READ_LAYOUT, pid, &value))
		return false;
	*ret = value.layout;
	return true;
}

// The walk starts over if its last key has been removed, so some may come twice.
pid_t *kernel_list_processes(const struct kernel *kernel, size_t *count_ret)
{
	union table_value value = { 0 };
	pid_t *pids = NULL, *slot;
	*count_ret = 0;
	while (*count_ret < (size_t)4 * WATCH_MAX_PROCESSES &&
	       !use_table(kernel, TABLE_NEXT, value.next, &value) &&
	       (slot = ARRAY_APPEND(pids, *count_ret)))
		*slot = value.next;
	return pids;
}
