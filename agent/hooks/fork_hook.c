#include "agent/hooks/fork_hook.h"

#include "agent/agent.h"
#include "agent/hooks/follow.h"
#include "agent/tools/dispatch.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"

static void *_Atomic next_fork, *_Atomic next_forkpty, *_Atomic next_daemon;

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
	__typeof__(&wrap_fork) next = next_fork;
	struct ticket ticket = follow_reserve();
	return after_fork(ticket, next());
}

static int wrap_forkpty(int *master, char *name, const void *settings, const void *size)
{
	__typeof__(&wrap_forkpty) next = next_forkpty;
	struct ticket ticket = follow_reserve();
	return after_fork(ticket, next(master, name, settings, size));
}

// The parent exits inside.
static int wrap_daemon(int keep_directory, int keep_descriptors)
{
	__typeof__(&wrap_daemon) next = next_daemon;
	struct ticket ticket = follow_reserve();
	return after_fork(ticket, next(keep_directory, keep_descriptors));
}

void fork_hook_wrap(void)
{
	static struct wrap wraps[] = {
		{ "fork", NULL, { wrap_fork, &next_fork }, true },
		{ "forkpty", NULL, { wrap_forkpty, &next_forkpty }, true },
		{ "daemon", NULL, { wrap_daemon, &next_daemon }, true },
	};
	FOR_EACH (wrap, wraps, ARRAY_SIZE(wraps))
		wraps_add_own(wrap);
}
