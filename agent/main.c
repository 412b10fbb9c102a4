// The agent's two exported names: its descriptor, and the function that the helper hands its
// thread to.
#include <sys/auxv.h>
#include <sys/mman.h>

#include "agent/agent.h"
#include "agent/control.h"
#include "libattach/core/sys.h"

#define EXPORT __attribute__((visibility("default")))

EXPORT struct agent_descriptor latt_agent_descriptor = { AGENT_MAGIC, PROTOCOL_VERSION, 0 };

static bool create_state(void)
{
	struct agent *state = sys_map(NULL, sizeof(*state), PROT_READ | PROT_WRITE,
				      MAP_PRIVATE | MAP_ANONYMOUS, -1);
	if (!state)
		return false;
	uint64_t none = 0;
	if (SYS(madvise, state, sizeof(*state), MADV_WIPEONFORK) < 0 ||
	    !atomic_compare_exchange_strong(&latt_agent_descriptor.state, &none, (uint64_t)state))
		SYS(munmap, state, sizeof(*state));
	return latt_agent_descriptor.state;
}

static sys_clock_function *find_fast_clock(void)
{
	struct elf_segments vdso;
	struct elf_dynamic dynamic;
	const Elf64_Phdr *header =
		elf_segments_read_at(&own_memory, getauxval(AT_SYSINFO_EHDR), &vdso)
			? elf_segment_find(&vdso, PT_DYNAMIC)
			: NULL;
	if (!header ||
	    !elf_dynamic_read(&own_memory, vdso.bias, vdso.bias + header->p_vaddr, &dynamic))
		return NULL;
	return (sys_clock_function *)elf_symbol_find(&own_memory, &dynamic, CPU_VDSO_CLOCK, NULL);
}

EXPORT void latt_agent_main(const struct loader_guard *guard);

void latt_agent_main(const struct loader_guard *guard)
{
	if (!latt_agent_descriptor.state && !create_state())
		return;
	agent = (struct agent *)latt_agent_descriptor.state;
	if (atomic_exchange(&agent->running, true))
		return;
	sys_fast_clock = find_fast_clock();
	agent->pid = sys_getpid();
	agent->control_thread = cpu_pthread_self();
	courier_open(&agent->courier, &agent->published.mailbox, guard);
	control_run();
	agent_count_as_thread_again();
	courier_close(&agent->courier);
	agent->control_thread = 0;
	agent->running = false;
}
