#include "libattach/inspect/memory_facts.h"

#include <fcntl.h>

#include "libattach/base/scope.h"
#include "libattach/base/thread.h"

static void *read_facts(void *context)
{
	struct memory_facts *facts = context;
	facts->has_residency = residency_init(&facts->residency, facts->directory, facts->vdso);
	facts->why_no_cgroup = cgroup_read_memory(facts->directory, &facts->cgroup);
	return NULL;
}

void memory_facts_init(struct memory_facts *facts, const struct latt_process *process)
{
	facts->directory = fcntl(process->live_directory, F_DUPFD_CLOEXEC, 3);
	facts->vdso = process->vdso;
	facts->is_being_read = thread_start_apart(read_facts, facts, &facts->reader) == 0;
	if (!facts->is_being_read)
		close_if_open(&facts->directory);
}

static void wait_for_reader(struct memory_facts *facts)
{
	if (!facts->is_being_read)
		return;
	pthread_join(facts->reader, NULL);
	close_if_open(&facts->directory);
	facts->is_being_read = false;
}

void memory_facts_deinit(struct memory_facts *facts)
{
	wait_for_reader(facts);
	residency_deinit(&facts->residency);
}

// The thread that they were read through may have exited meanwhile, and so may the next.
bool memory_facts_finish(struct memory_facts *facts, struct latt_process *process)
{
	wait_for_reader(facts);
	for (int tries = 0; !facts->has_residency && tries < MAPS_TRIES; tries++) {
		if (!process_follow_live_thread(process))
			return false;
		residency_deinit(&facts->residency);
		facts->directory = process->live_directory;
		read_facts(facts);
	}
	return facts->has_residency;
}
