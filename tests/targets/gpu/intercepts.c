// A profiler for HSA_TOOLS_LIB that treats queues as rocprofiler-sdk does. The program gets
// proxies, and a kernel's completion signal moves to a barrier behind it. It prints how many
// kernels it saw.
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>

#include <hsa/hsa.h>

// Places in the tables, from hsa_api_trace.h, which is not C.
#define QUEUE_CREATE 7
#ifndef INTERCEPT_CREATE
#define INTERCEPT_CREATE 37 // In ROCm 6.
#endif
#define INTERCEPT_REGISTER (INTERCEPT_CREATE + 1)

struct table {
	uint32_t major, size, step, reserved;
	void *entries[];
};

typedef void packet_writer(const void *packets, uint64_t count);
typedef void interceptor(const void *packets, uint64_t count, uint64_t index, void *data,
			 packet_writer *write);

static __typeof__(hsa_queue_create) *create_proxy;
static hsa_status_t (*add_interceptor)(hsa_queue_t *queue, interceptor *function, void *data);
static atomic_ulong seen;

static void intercept(const void *packets, uint64_t count, uint64_t index, void *queue,
		      packet_writer *write)
{
	// A profiler may use the API from here.
	hsa_queue_load_read_index_relaxed(queue);
	for (const hsa_kernel_dispatch_packet_t *packet = packets; count--; packet++) {
		hsa_kernel_dispatch_packet_t pair[] = {
			*packet,
			{ .header = HSA_PACKET_TYPE_BARRIER_AND | 1 << HSA_PACKET_HEADER_BARRIER,
			  .completion_signal = packet->completion_signal },
		};
		pair[0].completion_signal.handle = 0;
		seen += (uint8_t)packet->header == HSA_PACKET_TYPE_KERNEL_DISPATCH;
		write(pair, 2);
	}
}

static hsa_status_t create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
			   void (*callback)(hsa_status_t, hsa_queue_t *, void *), void *data,
			   uint32_t private_bytes, uint32_t group_bytes, hsa_queue_t **ret)
{
	hsa_status_t status =
		create_proxy(agent, size, type, callback, data, private_bytes, group_bytes, ret);
	return status ? status : add_interceptor(*ret, intercept, *ret);
}

bool OnLoad(struct table *root, uint64_t version, uint64_t failed_count, const char *const *failed)
{
	struct table *core = root->entries[0], *amd = root->entries[1];
	create_proxy = amd->entries[INTERCEPT_CREATE];
	add_interceptor = amd->entries[INTERCEPT_REGISTER];
	core->entries[QUEUE_CREATE] = create;
	return true;
}

__attribute__((destructor)) static void report(void)
{
	fprintf(stderr, "%lu\n", seen);
}
