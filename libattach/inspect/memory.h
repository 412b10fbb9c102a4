// What a process's resident memory is used for.
#pragma once

#include <pthread.h>

#include "libattach/inspect/inspection.h"
#include "libattach/process/cgroup.h"
#include "libattach/process/residency.h"

// What the kernel says. That is slow to get, so it is read beside the other parts.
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

// It comes after the threads, if those are asked for.
struct latt_error *inspect_memory(struct inspection *inspection, struct memory_facts *facts);
