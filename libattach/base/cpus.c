#include "libattach/base/cpus.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>

#include "libattach/base/file.h"

#define MAX_CPUS 8192 // The most that Linux can be built for.

void cpus_add_allowed(struct ranges *cpus, pid_t tid)
{
	cpu_set_t allowed[MAX_CPUS / CPU_SETSIZE];
	if (sched_getaffinity(tid, sizeof(allowed), allowed) < 0)
		return;
	int left = CPU_COUNT_S(sizeof(allowed), allowed);
	for (uint32_t cpu = 0; left; cpu++)
		if (CPU_ISSET_S(cpu, sizeof(allowed), allowed)) {
			ranges_add(cpus, cpu, cpu);
			left--;
		}
}

static struct ranges parse_line(char *text)
{
	struct ranges cpus = { 0 };
	*strchrnul(text, '\n') = '\0';
	ranges_parse(&cpus, text);
	return cpus;
}

// A container may lack /sys, or be shown a list that is made up. Affinities have real numbers.
struct ranges cpus_all(pid_t pid)
{
	char online[4096] = "";
	file_read_at(AT_FDCWD, online, sizeof(online), "/sys/devices/system/cpu/online");
	struct ranges cpus = parse_line(online);
	cpus_add_allowed(&cpus, pid);
	cpus_add_allowed(&cpus, 0);
	return cpus;
}

struct ranges cpus_of_core(uint32_t cpu)
{
	char text[256] = "";
	file_read_at(AT_FDCWD, text, sizeof(text),
		     "/sys/devices/system/cpu/cpu%u/topology/thread_siblings_list", cpu);
	struct ranges siblings = parse_line(text);
	ranges_add(&siblings, cpu, cpu);
	return siblings;
}
