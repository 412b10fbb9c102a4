#include "agent/loader/lock.h"

#include <errno.h>

#include "agent/agent.h"
#include "agent/loader/libraries.h"

// A copy, since the attachment can end while a thread waits here.
static struct libc_calls libc;

void loader_lock_init(void)
{
	libc = *agent->courier.guard.libc;
}

int loader_lock(int64_t timeout_ms)
{
	if (!agent->armed)
		return -ESHUTDOWN;
	if (libc.pthread_mutex_trylock(libc.load_lock) &&
	    !loader_guard_take_lock(&libc, timeout_ms))
		return -EBUSY;
	// Inside the loader its lists may be half made, and the hook follows them. Elsewhere, a
	// debugger may have kept the hook from running.
	if (agent->armed && libc.load_lock->__data.__count == 1)
		libraries_merge(LATT_UNKNOWN);
	if (agent->armed)
		return 0;
	loader_unlock();
	return -ESHUTDOWN;
}

int loader_lock_for(struct latt_tool *handle, struct tool **ret)
{
	int result = loader_lock(LOADER_PATIENCE_MS);
	if (result)
		return result;
	*ret = tool_of_handle(handle);
	// In this order, since the control thread stops a tool and then looks at the flag.
	if (*ret)
		(*ret)->uses_loader = true;
	if (tool_is_live(*ret))
		return 0;
	loader_unlock();
	return -ESHUTDOWN;
}

void loader_unlock(void)
{
	libc.pthread_mutex_unlock(libc.load_lock);
}
