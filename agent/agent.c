#include "agent/agent.h"

#include <signal.h>
#include <string.h>

#include "libattach/core/sys.h"

struct agent *agent;

static bool read_own_memory(const struct reader *reader, uint64_t address, void *buffer,
			    size_t size)
{
	if (address < CPU_PAGE_SIZE)
		return false;
	memcpy(buffer, (const void *)address, size);
	return true;
}

const struct reader own_memory = { read_own_memory };

void agent_lock(void)
{
	uint64_t mask = sys_set_signal_mask(UINT64_MAX);
	sys_lock(&agent->lock);
	agent->signal_mask = mask;
}

void agent_unlock(void)
{
	uint64_t mask = agent->signal_mask;
	sys_unlock(&agent->lock);
	sys_set_signal_mask(mask);
}

bool agent_lock_if_armed(void)
{
	// A child makes no system call for us: it may have put itself under a filter by now.
	if (!agent->running)
		return false;
	agent_lock();
	if (agent->armed)
		return true;
	agent_unlock();
	return false;
}

bool agent_on_control_thread(void)
{
	return cpu_pthread_self() == agent->control_thread;
}

bool agent_has_thread(int64_t tid)
{
	return SYS(tgkill, agent->pid, tid, 0) != -ESRCH;
}

void agent_wake_control_thread(void)
{
	if (atomic_exchange(&agent->has_work, true) || agent_on_control_thread())
		return;
	// Not tgkill: glibc would take that for a real request to change user ids.
	siginfo_t info = { .si_signo = DOORBELL_SIGNAL, .si_code = SI_QUEUE };
	SYS(rt_tgsigqueueinfo, agent->pid, agent->published.mailbox.status.tid, DOORBELL_SIGNAL,
	    &info);
}

bool agent_stop_counting_as_thread(void)
{
	_Atomic uint32_t *count = (_Atomic uint32_t *)agent->setup.layout.thread_count;
	uint32_t seen = *count;
	while (!agent->uncounted && seen > 1)
		agent->uncounted = atomic_compare_exchange_weak(count, &seen, seen - 1);
	return agent->uncounted;
}

void agent_count_as_thread_again(void)
{
	if (!agent->uncounted)
		return;
	_Atomic uint32_t *count = (_Atomic uint32_t *)agent->setup.layout.thread_count;
	// At zero the process is exiting, and our exit must not bring it to zero a second time.
	uint32_t seen = *count;
	while (seen && !atomic_compare_exchange_weak(count, &seen, seen + 1))
		;
	agent->uncounted = false;
}
