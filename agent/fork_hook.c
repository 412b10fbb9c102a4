#include "agent/fork_hook.h"

#include "agent/agent.h"
#include "agent/dispatch.h"
#include "agent/follow.h"
#include "libattach/core/sys.h"

static int after_fork(struct ticket ticket, int child)
{
	if (child < 0)
		follow_cancel(ticket);
	if (!child)
		follow_in_child(ticket);
	if (child > 0 && agent_lock_if_armed()) {
		dispatch_publish(&(struct latt_event){ .kind = LATT_EVENT_PROCESS_FORK,
						       .time_ns = sys_now_ns(),
						       .process_fork.child = child });
		dispatch_deliver_and_unlock();
	}
	return child;
}

static int wrap_fork(void)
{
	__typeof__(&wrap_fork) next = fork_import.link.next;
	struct ticket ticket = follow_reserve();
	return after_fork(ticket, next());
}

static int wrap_forkpty(int *master, char *name, const void *settings, const void *size)
{
	__typeof__(&wrap_forkpty) next = forkpty_import.link.next;
	struct ticket ticket = follow_reserve();
	return after_fork(ticket, next(master, name, settings, size));
}

// The parent exits inside.
static int wrap_daemon(int keep_directory, int keep_descriptors)
{
	__typeof__(&wrap_daemon) next = daemon_import.link.next;
	struct ticket ticket = follow_reserve();
	return after_fork(ticket, next(keep_directory, keep_descriptors));
}

struct import fork_import = { "fork", { .wrapper = wrap_fork } };
struct import forkpty_import = { "forkpty", { .wrapper = wrap_forkpty } };
struct import daemon_import = { "daemon", { .wrapper = wrap_daemon } };
