// Reading each packet of a queue exactly once.
//
// A producer takes an index, waits until the GPU has read the slot's last packet, writes its own
// and rings the doorbell. We are in the first, second and last of these. The first tells whose a
// packet is, the last is where it is usually read, and the second keeps it from being overwritten
// unread: with several producers, the GPU can take a packet on the strength of another's doorbell.
//
// For that reason too, the doorbell of a timed queue is held back while an earlier packet is still
// being written. The GPU could not pass that packet anyway.
#include "agent/gpu/gpu.h"
#include "agent/gpu/timing.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"
#include "runtimes/hsa/queue.h"

static _Atomic uint64_t serial_turn; // The queue whose kernel runs alone, or 0.

static uint64_t load(const uint64_t *index)
{
	return __atomic_load_n(index, __ATOMIC_ACQUIRE);
}

static struct reservation **place_of(struct queue_watch *queue, uint64_t index)
{
	struct reservation **place = &queue->reservations;
	while (*place && index - (*place)->first >= (*place)->count)
		place = &(*place)->next;
	return place;
}

static void drop(struct reservation **place)
{
	struct reservation *reservation = *place;
	*place = reservation->next;
	gpu_cause_release(&reservation->cause);
	gpu_release(reservation, sizeof(*reservation));
}

// A profiler behind us may call the API meanwhile, and we hold the queue's lock.
static void ring_through(void (*store)(uint64_t, int64_t), uint64_t doorbell, int64_t value)
{
	struct gpu_thread *thread = gpu_quiet_begin();
	store(doorbell, value);
	gpu_quiet_end(thread);
}

static void ring(struct queue_watch *queue, uint64_t end)
{
	if (end <= queue->forwarded)
		return;
	queue->forwarded = end;
	ring_through(hsa.call.signal_store_screlease, queue->shared->doorbell, (int64_t)(end - 1));
}

static bool is_serialising(void)
{
	return gpu_is_serialising() && hsa.following && gpu_thread();
}

// Whoever has the turn gives it up in time, so that wait begins anew each time.
static void await_turn(struct queue_watch *queue)
{
	while (is_serialising() &&
	       !atomic_compare_exchange_strong(&serial_turn, &(uint64_t){ 0 }, queue->handle))
		gpu_waits_on(sys_now_ns());
	int64_t since_ns = sys_now_ns();
	while (is_serialising() && flights_poll() && gpu_waits_on(since_ns))
		;
}

static void run_alone(struct queue_watch *queue)
{
	ring(queue, queue->cursor + 1);
	int64_t since_ns = sys_now_ns();
	while (!flights_advance(&queue->track) && is_serialising() && gpu_waits_on(since_ns))
		;
	flights_await_reports();
	uint64_t ours = queue->handle;
	atomic_compare_exchange_strong(&serial_turn, &ours, 0);
}

static void dispatch(struct queue_watch *queue, struct aql_packet *slot,
		     const struct aql_packet *packet, char *name)
{
	const struct reservation *reservation = *place_of(queue, queue->cursor);
	struct gpu_kernel kernel = {
		"hsa",
		name,
		queue->id,
		queue->agent_id,
		(int64_t)queue->cursor,
		reservation ? gpu_cause_share(&reservation->cause) : gpu_cause_take(),
	};
	bool alone = is_serialising();
	if (alone)
		await_turn(queue);
	const int64_t grid[] = { aql_grid(packet, 0), aql_grid(packet, 1), aql_grid(packet, 2) };
	const int64_t group[] = { packet->group[0], packet->group[1], packet->group[2] };
	gpu_kernel_dispatched(&kernel, grid, group);
	struct flight_plan plan = { queue_is_timed(queue) ? slot : NULL, packet->completion_signal,
				    packet->header & AQL_HEADER_BARRIER,
				    queue->cursor >= queue->forwarded };
	flight_begin_kernel(&queue->track, &kernel, &plan);
	if (alone)
		run_alone(queue);
}

// Returns false if the packet at the cursor is not written yet.
static bool read_packet(struct queue_watch *queue)
{
	const struct aql_queue *shared = queue->shared;
	uint64_t index = queue->cursor, read_index = load(&shared->read_index);
	if (index >= read_index + shared->size ||
	    (index >= queue->announced && index >= read_index))
		return false;
	struct aql_packet *slot = (struct aql_packet *)aql_slot(shared, index);
	uint8_t type = aql_type_of(__atomic_load_n(&slot->header, __ATOMIC_ACQUIRE), slot);
	bool consumed = load(&shared->read_index) > index;
	if (type == AQL_INVALID && !consumed)
		return false;
	struct aql_packet packet = *slot;
	if (consumed && !queue->guarded && load(&shared->write_index) > index + shared->size) {
		gpu_note_loss();
		return true;
	}
	// The GPU erases a packet's type, but only a kernel's has the address of a kernel.
	char *name = type == AQL_KERNEL || consumed ? hsa_kernel_name(packet.kernel) : NULL;
	if (name || (type == AQL_KERNEL && !consumed))
		dispatch(queue, slot, &packet, name);
	else if (packet.completion_signal && !consumed)
		flights_release_signal(packet.completion_signal, false);
	return true;
}

static void read_packets(struct queue_watch *queue)
{
	while (read_packet(queue)) {
		struct reservation **place = place_of(queue, queue->cursor++);
		if (*place && queue->cursor == (*place)->first + (*place)->count)
			drop(place);
	}
}

bool packets_catch_up(struct queue_watch *queue)
{
	if (!queue->reservations && queue->cursor >= queue->announced)
		return false;
	read_packets(queue);
	ring(queue, LESSER(queue->cursor, queue->announced));
	return queue->reservations || queue->cursor < queue->announced;
}

void packets_let_go(struct queue_watch *queue, bool alive)
{
	while (queue->reservations)
		drop(&queue->reservations);
	if (alive)
		ring(queue, queue->announced);
}

// Whoever has the packet at the cursor will come to the doorbell, and ring for ours too.
static bool waits_for_another(struct queue_watch *queue)
{
	const struct reservation *reservation = *place_of(queue, queue->cursor);
	return queue->cursor < queue->announced && reservation &&
	       reservation->cause.tid != gpu_thread()->tid;
}

static void store_signal(void (*next)(uint64_t, int64_t), uint64_t handle, int64_t value)
{
	struct queue_watch *queue = value >= 0 ? queue_lock_by_doorbell(handle) : NULL;
	if (!queue) {
		flights_release_signal(handle, true);
		next(handle, value);
		return;
	}
	queue->announced = GREATER(queue->announced, (uint64_t)value + 1);
	read_packets(queue);
	bool holds = queue_is_timed(queue) && waits_for_another(queue);
	uint64_t end = holds ? queue->cursor : queue->announced;
	// The program's own ring goes on unless it is the one held back, even if it says nothing
	// new.
	if (end > queue->forwarded || (uint64_t)value < end) {
		queue->forwarded = GREATER(queue->forwarded, end);
		ring_through(next, handle, queue->profiles ? (int64_t)(end - 1) : value);
	}
	if (queue->cursor < queue->announced)
		gpu_request_poll();
	flights_advance(&queue->track);
	queue_unlock(queue);
}

// The queue is locked while the index is taken, so that it is not watched only from after that.
static uint64_t reserved(struct queue_watch *queue, uint64_t first, uint64_t count)
{
	if (!queue)
		return first;
	struct reservation *reservation =
		count && first + count > queue->cursor ? gpu_allocate(sizeof(*reservation)) : NULL;
	if (reservation) {
		*reservation =
			(struct reservation){ first, count, gpu_cause_take(), queue->reservations };
		queue->reservations = reservation;
		gpu_request_poll();
	}
	queue_unlock(queue);
	return first;
}

static uint64_t loaded_read_index(uint64_t handle, uint64_t index)
{
	struct queue_watch *queue = queue_lock(handle);
	if (queue) {
		queue->guarded = true;
		if (queue->cursor < index)
			read_packets(queue);
		queue_unlock(queue);
	}
	return index;
}

// clang-format off
#define DEFINE_ADD(name) \
	static uint64_t (*_Atomic next_##name)(uint64_t, uint64_t); \
	static uint64_t wrap_##name(uint64_t handle, uint64_t count) \
	{ \
		struct queue_watch *queue = queue_lock(handle); \
		return reserved(queue, next_##name(handle, count), count); \
	}
#define DEFINE_CAS(name) \
	static uint64_t (*_Atomic next_##name)(uint64_t, uint64_t, uint64_t); \
	static uint64_t wrap_##name(uint64_t handle, uint64_t expected, uint64_t value) \
	{ \
		struct queue_watch *queue = queue_lock(handle); \
		uint64_t old = next_##name(handle, expected, value); \
		return reserved(queue, old, old == expected && value > old ? value - old : 0); \
	}
#define DEFINE_LOAD(name) \
	static uint64_t (*_Atomic next_##name)(uint64_t); \
	static uint64_t wrap_##name(uint64_t handle) \
	{ \
		return loaded_read_index(handle, next_##name(handle)); \
	}
#define DEFINE_STORE(name) \
	static void (*_Atomic next_##name)(uint64_t, int64_t); \
	static void wrap_##name(uint64_t handle, int64_t value) \
	{ \
		store_signal(next_##name, handle, value); \
	}
#define DEFINE_CHANGE(name) \
	static int64_t (*_Atomic next_##name)(uint64_t, int64_t, int64_t); \
	static int64_t wrap_##name(uint64_t handle, int64_t first, int64_t second) \
	{ \
		flights_release_signal(handle, true); \
		return next_##name(handle, first, second); \
	}

#define IN_EACH_ORDER(X, kind, name) \
	X(kind, name##_relaxed) X(kind, name##_scacquire) X(kind, name##_screlease) \
	X(kind, name##_scacq_screl)
#define FUNCTIONS(X) \
	IN_EACH_ORDER(X, ADD, queue_add_write_index) \
	IN_EACH_ORDER(X, CAS, queue_cas_write_index) \
	X(LOAD, queue_load_read_index_relaxed) X(LOAD, queue_load_read_index_scacquire) \
	X(STORE, signal_store_relaxed) X(STORE, signal_store_screlease) \
	X(CHANGE, signal_silent_store_relaxed) X(CHANGE, signal_silent_store_screlease) \
	IN_EACH_ORDER(X, CHANGE, signal_add) \
	IN_EACH_ORDER(X, CHANGE, signal_exchange) \
	IN_EACH_ORDER(X, CHANGE, signal_cas) \
	X(CHANGE, signal_destroy)

#define DEFINE(kind, name) DEFINE_##kind(name)
#define ROW(kind, name) HSA_WRAPPER(name),
FUNCTIONS(DEFINE)
const struct hsa_wrapper hsa_packet_wrappers[] = { FUNCTIONS(ROW) { 0 } };
// clang-format on
