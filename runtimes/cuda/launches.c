#include "runtimes/cuda/launches.h"

#include <string.h>

#include "agent/gpu/gpu.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"

// Some calls never get a record, such as those that a graph captures. So the oldest make room.
#define MAX_LAUNCHES 32768

struct entry {
	struct cuda_launch launch;
	uint32_t correlation;
	bool several, listed;
	struct entry *next_in_bucket;
};

static struct {
	_Atomic uint32_t lock;
	size_t count;		// Of all that there have been.
	_Atomic size_t awaited; // Those with an id.
	struct table {
		struct entry ring[MAX_LAUNCHES], *buckets[MAX_LAUNCHES];
	} * table;
} all;

static struct entry **place_of(uint32_t correlation)
{
	struct entry **place = &all.table->buckets[correlation % MAX_LAUNCHES];
	while (*place && (*place)->correlation != correlation)
		place = &(*place)->next_in_bucket;
	return place;
}

static struct cuda_launch unlist(struct entry *entry)
{
	*place_of(entry->correlation) = entry->next_in_bucket;
	entry->listed = false;
	all.awaited -= !!entry->launch.id;
	return entry->launch;
}

// One that has been dispatched will get a record, however long its kernel runs.
static struct entry *next_entry(void)
{
	struct entry *entry;
	do
		entry = &all.table->ring[all.count++ % MAX_LAUNCHES];
	while (entry->listed && entry->launch.id && all.awaited < MAX_LAUNCHES);
	return entry;
}

void cuda_launch_note(uint32_t correlation, bool several)
{
	struct cuda_launch launch = { gpu_cause_take(), sys_now_ns() }, unneeded = launch;
	sys_lock(&all.lock);
	if (!all.table)
		all.table = gpu_allocate(sizeof(*all.table));
	// A runtime call and the driver call within it have one id.
	if (all.table && !*place_of(correlation)) {
		struct entry *entry = next_entry();
		unneeded = entry->listed ? unlist(entry) : (struct cuda_launch){ 0 };
		*entry = (struct entry){ launch, correlation, several, true };
		*place_of(correlation) = entry;
	}
	sys_unlock(&all.lock);
	gpu_cause_release(&unneeded.cause);
}

bool cuda_launch_is_plain(uint32_t correlation)
{
	sys_lock(&all.lock);
	const struct entry *entry = all.table ? *place_of(correlation) : NULL;
	bool plain = entry && !entry->several && !entry->launch.id;
	sys_unlock(&all.lock);
	return plain;
}

void cuda_launch_mark(uint32_t correlation, uint64_t id, int64_t queue)
{
	sys_lock(&all.lock);
	struct entry *entry = all.table ? *place_of(correlation) : NULL;
	if (entry) {
		all.awaited += !entry->launch.id;
		entry->launch.id = id;
		entry->launch.queue = queue;
	}
	sys_unlock(&all.lock);
}

size_t cuda_launches_awaited(void)
{
	return all.awaited;
}

static struct cuda_launch take(uint32_t correlation, bool for_good)
{
	struct cuda_launch launch = { { LATT_UNKNOWN, LATT_UNKNOWN, LATT_UNKNOWN }, LATT_UNKNOWN };
	sys_lock(&all.lock);
	struct entry *entry = all.table ? *place_of(correlation) : NULL;
	if (entry && entry->several && !for_good)
		launch = (struct cuda_launch){ gpu_cause_share(&entry->launch.cause),
					       entry->launch.time_ns };
	else if (entry)
		launch = unlist(entry);
	sys_unlock(&all.lock);
	return launch;
}

struct cuda_launch cuda_launch_take(uint32_t correlation)
{
	return take(correlation, false);
}

void cuda_launch_cancel(uint32_t correlation)
{
	struct cuda_launch launch = take(correlation, true);
	gpu_cause_release(&launch.cause);
}

void cuda_launches_forget(bool inherited)
{
	if (inherited)
		memset(&all, 0, sizeof(all));
	sys_lock(&all.lock);
	struct table *table = all.table;
	all.table = NULL;
	all.awaited = 0;
	sys_unlock(&all.lock);
	if (!table)
		return;
	FOR_EACH (entry, table->ring, MAX_LAUNCHES)
		if (entry->listed)
			gpu_cause_release(&entry->launch.cause);
	gpu_release(table, sizeof(*table));
}
