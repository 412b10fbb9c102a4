#include "runtimes/hsa/flights.h"

#include <string.h>

#include "agent/gpu/gpu.h"
#include "libattach/core/sys.h"
#include "proto/hash.h"
#include "proto/macros.h"

#define BUCKETS 4096
#define MAX_SPARE_SIGNALS 1024
#define SIGNAL_GPU_ONLY 1 // It takes none of the driver's few events.

struct flight {
	struct track *track;
	struct flight *previous, *next, *next_in_bucket;
	const volatile struct aql_signal *signal; // NULL if it has none.
	bool signal_is_ours, barrier, timed, is_copy;
	bool doubtful;	      // The GPU may have read the packet before our signal was in it.
	uint64_t agent;	      // The handle.
	uint64_t stale_ticks; // What the signal held from its last use.
	uint64_t ticks[2];    // Zeros if unknown.
	int64_t began_ns;     // Of a copy.
	union {
		struct gpu_kernel kernel;
		struct gpu_copy copy;
	};
};

// Those that have ended, in order, to be reported once the lock is free.
struct landed {
	struct flight *first, **end;
};
#define LANDED(name) struct landed name = { NULL, &(name).first }

static struct {
	_Atomic uint32_t lock;
	_Atomic uint32_t reporting;
	struct track *tracks, copies;
	struct flight *_Atomic buckets[BUCKETS]; // By the program's signals.
	size_t spare_count;
	uint64_t spare_signals[MAX_SPARE_SIGNALS];
} all;

static struct flight *_Atomic *bucket_of(const volatile void *signal)
{
	return &all.buckets[hash_word(0, (uint64_t)signal) % BUCKETS];
}

static bool is_consumed(const struct flight *flight)
{
	return flight->track->queue &&
	       __atomic_load_n(&flight->track->queue->read_index, __ATOMIC_ACQUIRE) >
		       (uint64_t)flight->kernel.packet;
}

static bool is_stamped(const struct flight *flight)
{
	return flight->signal && flight->signal->end_ticks != flight->stale_ticks;
}

// A signal may also be one that counts down from 0, or that has been made to count further.
static bool has_ended(const struct flight *flight)
{
	if (!flight->signal)
		return is_consumed(flight);
	if (flight->signal->value > 0)
		return flight->doubtful && is_consumed(flight);
	return flight->is_copy || flight->signal_is_ours || is_consumed(flight) ||
	       (flight->timed && is_stamped(flight));
}

static void unlink_signal(struct flight *flight)
{
	if (!flight->signal || flight->signal_is_ours)
		return;
	struct flight *_Atomic *bucket = bucket_of(flight->signal);
	if (*bucket == flight) {
		*bucket = flight->next_in_bucket;
		return;
	}
	struct flight *before = *bucket;
	while (before->next_in_bucket != flight)
		before = before->next_in_bucket;
	before->next_in_bucket = flight->next_in_bucket;
}

static void unlink_flight(struct flight *flight)
{
	struct track *track = flight->track;
	*(flight->previous ? &flight->previous->next : &track->first) = flight->next;
	*(flight->next ? &flight->next->previous : &track->last) = flight->previous;
	if (!track->first) {
		struct track **place = &all.tracks;
		while (*place != track)
			place = &(*place)->next;
		*place = track->next;
	}
	unlink_signal(flight);
}

static void land(struct flight *flight, struct landed *landed)
{
	bool signalled = flight->signal && flight->signal->value <= 0;
	if (signalled && flight->timed && flight->is_copy) {
		hsa.call.amd_profiling_get_async_copy_time((uint64_t)flight->signal, flight->ticks);
	} else if (signalled && flight->timed && is_stamped(flight)) {
		flight->ticks[0] = flight->signal->start_ticks;
		flight->ticks[1] = flight->signal->end_ticks;
	}
	// One of ours that has not fired yet still may, so it is never used again.
	if (signalled && flight->signal_is_ours) {
		if (all.spare_count < MAX_SPARE_SIGNALS)
			all.spare_signals[all.spare_count++] = (uint64_t)flight->signal;
		else
			hsa.call.signal_destroy((uint64_t)flight->signal);
	}
	unlink_flight(flight);
	flight->next = NULL;
	*landed->end = flight;
	landed->end = &flight->next;
}

static int64_t time_of(const struct flight *flight, uint64_t ticks)
{
	if (!ticks || (!flight->is_copy &&
		       (!flight->agent || hsa.call.amd_profiling_convert_tick_to_system_domain(
						  flight->agent, ticks, &ticks))))
		return LATT_UNKNOWN;
	return hsa_time_ns(ticks);
}

static void release_name(const struct gpu_kernel *kernel)
{
	if (kernel->name)
		gpu_release((void *)kernel->name, strlen(kernel->name) + 1);
}

static void discard(struct flight *flight)
{
	gpu_cause_release(flight->is_copy ? &flight->copy.cause : &flight->kernel.cause);
	if (!flight->is_copy)
		release_name(&flight->kernel);
	gpu_release(flight, sizeof(*flight));
}

static void unlock_and_report(struct landed *landed)
{
	bool any = landed->first;
	all.reporting += any;
	sys_unlock(&all.lock);
	for (struct flight *flight; (flight = landed->first);) {
		landed->first = flight->next;
		// The later first, so that the runtime compares its clocks at most before both.
		int64_t end_ns = time_of(flight, flight->ticks[1]);
		int64_t start_ns = time_of(flight, flight->ticks[0]);
		if (end_ns < GREATER(start_ns, flight->began_ns))
			start_ns = end_ns = LATT_UNKNOWN;
		if (flight->is_copy)
			gpu_copy_ended(&flight->copy, start_ns, end_ns);
		else
			gpu_kernel_ended(&flight->kernel, start_ns, end_ns);
		discard(flight);
	}
	all.reporting -= any;
}

void flights_await_reports(void)
{
	while (all.reporting && hsa.following)
		sys_sleep_ns(20 * NS_PER_US);
}

// The caller holds the lock. Returns whether some flight goes on using the signal.
static bool release_signal(const volatile void *signal, bool for_good, struct landed *landed)
{
	bool in_use = false;
	for (struct flight *flight = *bucket_of(signal), *next; flight; flight = next) {
		next = flight->next_in_bucket;
		if (flight->signal != signal)
			continue;
		if (has_ended(flight) || (for_good && flight->signal->value <= 0)) {
			land(flight, landed);
			continue;
		}
		in_use = true;
		flight->timed = false;
		if (!for_good)
			continue;
		// From here on only the queue can tell when it ends.
		if (flight->is_copy) {
			land(flight, landed);
		} else {
			unlink_signal(flight);
			flight->signal = NULL;
		}
	}
	return in_use;
}

void flights_release_signal(uint64_t signal, bool for_good)
{
	if (!*bucket_of((void *)signal))
		return;
	LANDED(landed);
	sys_lock(&all.lock);
	release_signal((void *)signal, for_good, &landed);
	unlock_and_report(&landed);
}

static const volatile struct aql_signal *take_signal(void)
{
	uint64_t handle = all.spare_count ? all.spare_signals[--all.spare_count] : 0;
	if (!handle && hsa.call.amd_signal_create(1, 0, NULL, SIGNAL_GPU_ONLY, &handle))
		return NULL;
	volatile struct aql_signal *signal = (void *)handle;
	signal->value = 1;
	signal->end_ticks = 0;
	return signal;
}

// Should the slot hold a later packet by now, that one's producer has left it no signal either.
static void lend_signal(struct flight *flight, struct aql_packet *slot)
{
	const volatile struct aql_signal *signal = take_signal();
	uint64_t none = 0;
	if (!signal)
		return;
	if (!__atomic_compare_exchange_n(&slot->completion_signal, &none, (uint64_t)signal, false,
					 __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
		hsa.call.signal_destroy((uint64_t)signal);
		return;
	}
	flight->signal = signal;
	flight->signal_is_ours = flight->timed = true;
}

// The caller holds the lock.
static void launch(struct flight *flight, uint64_t signal, struct landed *landed)
{
	if (signal) {
		flight->signal = (const void *)signal;
		flight->stale_ticks = flight->signal->end_ticks;
		bool shared = release_signal(flight->signal, false, landed);
		flight->timed &= !shared && flight->signal->value <= 1 && !is_consumed(flight);
		flight->next_in_bucket = *bucket_of(flight->signal);
		*bucket_of(flight->signal) = flight;
	}
	struct track *track = flight->track;
	if (!track->first) {
		track->next = all.tracks;
		all.tracks = track;
	}
	flight->previous = track->last;
	*(track->last ? &track->last->next : &track->first) = flight;
	track->last = flight;
	gpu_request_poll();
}

void flight_begin_kernel(struct track *track, struct gpu_kernel *kernel,
			 const struct flight_plan *plan)
{
	struct flight *flight = gpu_allocate(sizeof(*flight));
	if (!flight) {
		gpu_kernel_ended(kernel, LATT_UNKNOWN, LATT_UNKNOWN);
		release_name(kernel);
		return;
	}
	*flight = (struct flight){ track,
				   .barrier = plan->barrier,
				   .timed = plan->signal,
				   .agent = track->agent,
				   .began_ns = LATT_UNKNOWN,
				   .kernel = *kernel };
	LANDED(landed);
	sys_lock(&all.lock);
	if (!plan->signal && plan->slot && !is_consumed(flight)) {
		lend_signal(flight, plan->slot);
		flight->doubtful = !plan->early || is_consumed(flight);
	}
	// A consumed packet's signal may have been destroyed already.
	launch(flight, is_consumed(flight) ? 0 : plan->signal, &landed);
	unlock_and_report(&landed);
}

uint64_t flight_begin_copy(struct gpu_copy *copy, uint64_t signal)
{
	struct flight *flight = gpu_allocate(sizeof(*flight));
	if (!flight) {
		gpu_copy_ended(copy, LATT_UNKNOWN, LATT_UNKNOWN);
		return 0;
	}
	*flight = (struct flight){ &all.copies, .timed = hsa.times_copies, .is_copy = true,
				   .began_ns = sys_now_ns(), .copy = *copy };
	LANDED(landed);
	sys_lock(&all.lock);
	if (!hsa.following) {
		sys_unlock(&all.lock);
		discard(flight);
		return 0;
	}
	flight->timed &= ((const struct aql_signal *)signal)->value == 1;
	launch(flight, signal, &landed);
	unlock_and_report(&landed);
	return (uint64_t)flight;
}

void flight_cancel_copy(uint64_t ticket)
{
	sys_lock(&all.lock);
	struct flight *flight = all.copies.last;
	while (flight && (uint64_t)flight != ticket)
		flight = flight->previous;
	if (flight)
		unlink_flight(flight);
	sys_unlock(&all.lock);
	if (flight)
		discard(flight);
}

bool flights_advance(struct track *track)
{
	LANDED(landed);
	sys_lock(&all.lock);
	while (track->first && has_ended(track->first))
		land(track->first, &landed);
	bool empty = !track->first;
	unlock_and_report(&landed);
	return empty;
}

static void land_all_ended(struct track *track, struct landed *landed)
{
	const struct flight *fence = track->last;
	while (fence && !(fence->barrier && has_ended(fence)))
		fence = fence->previous;
	for (struct flight *flight = track->first, *next; flight; flight = next) {
		next = flight->next;
		bool passed = fence;
		fence = flight == fence ? NULL : fence;
		if (passed || has_ended(flight))
			land(flight, landed);
	}
}

// The caller holds the lock. Returns a list for drop().
static struct flight *take_all(struct track *track, struct flight *list)
{
	for (struct flight *flight; (flight = track->last); list = flight) {
		unlink_flight(flight);
		flight->next = list;
	}
	return list;
}

static void drop(struct flight *list)
{
	for (struct flight *next; list; list = next) {
		next = list->next;
		discard(list);
	}
}

void flights_abandon(struct track *track)
{
	LANDED(landed);
	sys_lock(&all.lock);
	land_all_ended(track, &landed);
	struct flight *unfinished = take_all(track, NULL);
	unlock_and_report(&landed);
	drop(unfinished);
}

bool flights_poll(void)
{
	LANDED(landed);
	sys_lock(&all.lock);
	for (struct track *track = all.tracks, *next; track; track = next) {
		next = track->next;
		land_all_ended(track, &landed);
	}
	bool any = all.tracks;
	unlock_and_report(&landed);
	return any;
}

void flights_return_signals(void)
{
	sys_lock(&all.lock);
	while (all.spare_count)
		hsa.call.signal_destroy(all.spare_signals[--all.spare_count]);
	sys_unlock(&all.lock);
}

// The signals of unfinished kernels stay for good, since the GPU will write to them.
void flights_forget(bool alive, bool inherited)
{
	if (inherited)
		memset(&all, 0, sizeof(all));
	if (alive)
		flights_return_signals();
	sys_lock(&all.lock);
	struct flight *unfinished = NULL;
	while (all.tracks)
		unfinished = take_all(all.tracks, unfinished);
	all.spare_count = 0;
	sys_unlock(&all.lock);
	drop(unfinished);
}
