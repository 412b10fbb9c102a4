#include "tools/heap/threads.h"

struct seat thread_seats[1 << SEAT_BITS];

struct thread *thread_get(void)
{
	uintptr_t self = (uintptr_t)__builtin_thread_pointer(), nobody = 0;
	struct seat *seat = seat_of(self);
	if (!seat->owner)
		atomic_compare_exchange_strong(&seat->owner, &nobody, self);
	return seat->owner == self ? &seat->thread : latt_thread_data(tally.tool);
}

// The owners stay, since one of them may still be in a wrapper of the last run.
void threads_begin(void)
{
	for (struct seat *seat = thread_seats; seat < thread_seats + COUNT_OF(thread_seats); seat++)
		if (seat->owner)
			seat->thread.sampler = (struct sampler){ 0 };
}
