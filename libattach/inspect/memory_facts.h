// What the kernel says of a process's memory. That is slow, so it is read beside the other parts.
#pragma once

#include <pthread.h>

#include "libattach/process/cgroup.h"
#include "libattach/process/residency.h"

struct memory_facts {
	int directory;
	uint64_t vdso;
	bool is_being_read, has_residency;
	pthread_t reader;
	struct residency residency;
	struct cgroup_memory cgroup;
	const char *why_no_cgroup;
};

void memory_facts_init(struct memory_facts *facts, const struct latt_process *process);
// Zeros may be deinitialised.
void memory_facts_deinit(struct memory_facts *facts);
// Waits for them, and returns whether the residency is known.
bool memory_facts_finish(struct memory_facts *facts, struct latt_process *process);
