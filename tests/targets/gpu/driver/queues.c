// The packet processor: a thread for each queue, which takes AQL packets as the firmware does.
#include "driver.h"
#include "gpu/job.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <hsa/amd_hsa_signal.h>

#define MAX_QUEUES 128
#define NOT_RUNG UINT64_MAX
// A real doorbell sees every write. Ours is memory, in which a late, lower value can hide a higher
// one. So it also takes a packet that has waited this long, as the firmware does after a remap.
#define UNRUNG_NS 1000000000

struct queue {
	amd_queue_t *shared;
	hsa_kernel_dispatch_packet_t *ring;
	uint64_t rung; // The doorbell has announced every packet before this one.
	pthread_t thread;
	atomic_bool used, ending, mapped;
	bool profiling;
	_Atomic uint32_t mask;
};

static struct queue queues[MAX_QUEUES];
static _Atomic uint64_t *_Atomic doorbells;

void queue_doorbells_at(void *page)
{
	_Atomic uint64_t *fresh = page;
	for (int i = 0; fresh && i < MAX_QUEUES; i++)
		fresh[i] = NOT_RUNG;
	doorbells = fresh;
}

// Sleeps a little longer each time. False once the queue is being destroyed.
static bool idle(struct queue *queue, unsigned *turns)
{
	usleep(++*turns < 50 ? 20 : 1000);
	return !queue->ending;
}

// The GPU reaches memory that the host cannot, and so does this file.
static void move(uint64_t to, const void *from, uint64_t size, uint32_t fill)
{
	int memory = open("/proc/self/mem", O_RDWR | O_CLOEXEC);
	uint32_t buffer[4096];
	for (size_t i = 0; i < sizeof(buffer) / sizeof(*buffer); i++)
		buffer[i] = fill;
	for (uint64_t done = 0; done < size; done += sizeof(buffer)) {
		size_t part = size - done < sizeof(buffer) ? size - done : sizeof(buffer);
		if (from && pread(memory, buffer, part, (off_t)from + (off_t)done) != (ssize_t)part)
			abort();
		if (pwrite(memory, buffer, part, (off_t)(to + done)) != (ssize_t)part)
			abort();
	}
	close(memory);
}

static void run_job(struct queue *queue, const struct job *job)
{
	for (unsigned turns = 0; job->gate && *job->gate && idle(queue, &turns);)
		;
	*job->sum += job->amount;
}

// ROCr's three kernels of its own each end their arguments with the size of the grid. Any other
// kernel does nothing.
static void run_kernel(struct queue *queue, const hsa_kernel_dispatch_packet_t *packet)
{
	const uint64_t *words = packet->kernarg_address;
	if (!words)
		return;
	if (words[0] == JOB_MAGIC)
		run_job(queue, packet->kernarg_address);
	else if (packet->workgroup_size_x != 64)
		return;
	else if (words[3] >> 32 == packet->grid_size_x)
		move(words[0], NULL, words[2] - words[0], (uint32_t)words[3]);
	else if ((uint32_t)words[6] == packet->grid_size_x)
		move(words[1], (void *)words[0], words[4] - words[0], 0);
	else if ((uint32_t)words[10] == packet->grid_size_x)
		move(words[1], (void *)words[0], words[8] - words[0], 0);
}

static bool barrier_is_open(const hsa_barrier_and_packet_t *packet, bool needs_all)
{
	int given = 0, done = 0;
	for (int i = 0; i < 5; i++) {
		const amd_signal_t *signal = (void *)packet->dep_signal[i].handle;
		given += signal != NULL;
		done += signal && signal->value == 0;
	}
	return done == given || (done && !needs_all);
}

static void complete(struct queue *queue, amd_signal_t *signal, uint64_t start)
{
	if (queue->profiling) {
		signal->start_ts = start;
		__atomic_store_n(&signal->end_ts, gpu_ticks(), __ATOMIC_RELEASE);
	}
	bool interrupts = signal->event_mailbox_ptr;
	uint32_t event = signal->event_id;
	__atomic_fetch_sub(&signal->value, 1, __ATOMIC_SEQ_CST);
	if (interrupts)
		event_set(event, true);
}

static bool await_packet(struct queue *queue, uint64_t index, const uint16_t *header)
{
	uint64_t valid_since = 0;
	unsigned turns = 0;
	do {
		uint64_t bell = doorbells ? atomic_exchange(&doorbells[queue - queues], NOT_RUNG)
					  : NOT_RUNG;
		if (bell != NOT_RUNG && bell >= queue->rung)
			queue->rung = bell + 1;
		if ((uint8_t)__atomic_load_n(header, __ATOMIC_ACQUIRE) == HSA_PACKET_TYPE_INVALID)
			continue;
		// HSA lets a GPU take a packet before its doorbell. Ours does, unless it keeps
		// times.
		if (index < queue->rung ||
		    !(queue->shared->queue_properties & AMD_QUEUE_PROPERTIES_ENABLE_PROFILING))
			return true;
		valid_since = valid_since ?: clock_ns(CLOCK_MONOTONIC);
		if (clock_ns(CLOCK_MONOTONIC) - valid_since > UNRUNG_NS)
			return true;
	} while (idle(queue, &turns));
	return false;
}

static void *process(void *argument)
{
	struct queue *queue = argument;
	prctl(PR_SET_NAME, "firmware");
	for (uint64_t index = 0;; index++) {
		hsa_kernel_dispatch_packet_t *slot =
			&queue->ring[index % queue->shared->hsa_queue.size];
		if (!await_packet(queue, index, &slot->header))
			return NULL;
		// The firmware reads a queue's properties only when it maps the queue.
		if (!atomic_exchange(&queue->mapped, true))
			queue->profiling = queue->shared->queue_properties &
					   AMD_QUEUE_PROPERTIES_ENABLE_PROFILING;
		union {
			hsa_kernel_dispatch_packet_t kernel;
			hsa_barrier_and_packet_t barrier;
		} packet = { *slot };
		uint8_t type = (uint8_t)packet.kernel.header;
		uint64_t start = gpu_ticks();
		if (type == HSA_PACKET_TYPE_KERNEL_DISPATCH ||
		    (type == HSA_PACKET_TYPE_VENDOR_SPECIFIC &&
		     (uint8_t)packet.kernel.setup == FORMAT_CLUSTERS))
			run_kernel(queue, &packet.kernel);
		bool all = type == HSA_PACKET_TYPE_BARRIER_AND;
		for (unsigned turns = 0; (all || type == HSA_PACKET_TYPE_BARRIER_OR) &&
					 !barrier_is_open(&packet.barrier, all);)
			if (!idle(queue, &turns))
				return NULL;
		__atomic_store_n(&slot->header, HSA_PACKET_TYPE_INVALID, __ATOMIC_RELEASE);
		__atomic_store_n(&queue->shared->read_dispatch_id, index + 1, __ATOMIC_RELEASE);
		if (packet.kernel.completion_signal.handle)
			complete(queue, (void *)packet.kernel.completion_signal.handle, start);
	}
}

// Without DMA queues, the runtime copies with a kernel.
int queue_create(struct kfd_ioctl_create_queue_args *args)
{
	if (args->queue_type != KFD_IOC_QUEUE_TYPE_COMPUTE_AQL)
		return EINVAL;
	uint32_t id = 0;
	while (id < MAX_QUEUES && atomic_exchange(&queues[id].used, true))
		id++;
	if (id == MAX_QUEUES)
		return ENOMEM;
	struct queue *queue = &queues[id];
	queue->shared =
		(void *)(args->read_pointer_address - offsetof(amd_queue_t, read_dispatch_id));
	queue->ring = (void *)args->ring_base_address;
	queue->rung = 0;
	queue->mask = 0;
	queue->ending = queue->mapped = false;
	args->queue_id = id;
	args->doorbell_offset = DOORBELL_OFFSET + id * sizeof(*doorbells);

	sigset_t all, old;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	int error = pthread_create(&queue->thread, NULL, process, queue);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return error;
}

int queue_destroy(uint32_t id)
{
	queues[id].ending = true;
	pthread_join(queues[id].thread, NULL);
	if (doorbells)
		doorbells[id] = NOT_RUNG;
	queues[id].used = false;
	return 0;
}

int queue_remap(uint32_t id)
{
	queues[id].mapped = false;
	return 0;
}

int queue_set_mask(const struct kfd_ioctl_set_cu_mask_args *args)
{
	uint32_t mask = *(const uint32_t *)args->cu_mask_ptr;
	if (!mask)
		abort(); // Its kernels would never run.
	queues[args->queue_id].mask = mask;
	return queue_remap(args->queue_id);
}

int queues_with_mask(uint32_t mask)
{
	int count = 0;
	for (int i = 0; i < MAX_QUEUES; i++)
		count += queues[i].used && queues[i].mask == mask;
	return count;
}
