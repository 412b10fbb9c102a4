// What ROCr shares with an AMD GPU's firmware: queues, AQL packets and signals. The HSA standard
// and the hardware fix these layouts, so they hold for every release.
#pragma once

#include "libattach/core/reader.h"

#define AQL_MAX_QUEUE_SIZE (1U << 24)
#define AQL_QUEUE_PROFILING (1U << 3)
#define AQL_HEADER_BARRIER (1U << 8)
#define AQL_FORMAT_CLUSTERS 3
#define AQL_SIGNAL_USER 1
#define AQL_SIGNAL_DOORBELL (-1)
#define AQL_SIGNAL_LEGACY_DOORBELL (-2)

// The low byte of a packet's header.
enum aql_type {
	AQL_VENDOR,
	AQL_INVALID,
	AQL_KERNEL,
	AQL_BARRIER_AND,
	AQL_AGENT,
	AQL_BARRIER_OR
};

struct aql_packet {
	uint16_t header, setup;
	uint16_t group[3], reserved;
	uint32_t grid[3];
	uint32_t private_bytes, group_bytes;
	uint64_t kernel; // The address of its descriptor.
	uint64_t arguments, reserved2;
	uint64_t completion_signal; // Every type of packet has it here.
};

// On its newest GPUs, ROCm 7 launches with a packet of the vendor's, whose grid counts clusters of
// groups. It has its format where a kernel's has its dimensions, and those in the next byte.
static inline bool aql_has_clusters(const struct aql_packet *packet)
{
	return (uint8_t)packet->setup == AQL_FORMAT_CLUSTERS && packet->setup >> 8;
}

// The packet's type, with either way of launching as AQL_KERNEL.
static inline uint8_t aql_type_of(uint16_t header, const struct aql_packet *packet)
{
	uint8_t type = (uint8_t)header;
	return type == AQL_VENDOR && aql_has_clusters(packet) ? AQL_KERNEL : type;
}

// In work-items.
static inline int64_t aql_grid(const struct aql_packet *packet, int axis)
{
	if (!aql_has_clusters(packet))
		return packet->grid[axis];
	int64_t clusters = axis ? (uint16_t)(packet->grid[1] >> 16 * (axis - 1)) : packet->grid[0];
	return clusters * (uint8_t)(packet->grid[2] >> 8 * axis) * packet->group[axis];
}

// amd_queue_t, whose address is the handle that the program has.
struct aql_queue {
	uint32_t type, features;
	uint64_t ring;
	uint64_t doorbell;
	uint32_t size, reserved; // In packets.
	uint64_t id;
	uint32_t reserved2[4];
	uint64_t write_index;
	uint32_t reserved3[16];
	uint64_t read_index;
	uint32_t read_index_offset;
	uint32_t reserved4[10];
	uint32_t properties;
};

// amd_signal_t, likewise.
struct aql_signal {
	int64_t kind;
	int64_t value;
	uint64_t event_mailbox;
	uint32_t event_id, reserved;
	uint64_t start_ticks, end_ticks;
	uint64_t queue; // A doorbell's.
};

_Static_assert(sizeof(struct aql_packet) == 64, "");
_Static_assert(offsetof(struct aql_queue, properties) == 180, "");

static inline bool aql_is_doorbell(int64_t kind)
{
	return kind == AQL_SIGNAL_DOORBELL || kind == AQL_SIGNAL_LEGACY_DOORBELL;
}

enum aql_queue_kind {
	AQL_NO_QUEUE,
	AQL_HARDWARE,
	// What a profiler gives the program. Ringing its doorbell has ROCr pass its packets through
	// the profiler to a queue of the hardware's.
	AQL_PROXY,
};

// A queue must describe itself, and the doorbell of the hardware's point back at it. ROCr gives
// each a page of its own. What looks like a proxy may also be the remains of one.
static inline enum aql_queue_kind aql_queue_kind(const struct reader *reader, uint64_t address,
						 struct aql_queue *ret)
{
	struct aql_signal doorbell;
	if (!READ_VALUE(reader, address, ret) ||
	    ret->read_index_offset != offsetof(struct aql_queue, read_index) || !ret->size ||
	    ret->size > AQL_MAX_QUEUE_SIZE || ret->size & (ret->size - 1) ||
	    !READ_VALUE(reader, ret->doorbell, &doorbell))
		return AQL_NO_QUEUE;
	if (aql_is_doorbell(doorbell.kind))
		return doorbell.queue == address ? AQL_HARDWARE : AQL_NO_QUEUE;
	return doorbell.kind == AQL_SIGNAL_USER ? AQL_PROXY : AQL_NO_QUEUE;
}

static inline uint64_t aql_slot(const struct aql_queue *queue, uint64_t index)
{
	return queue->ring + (index & (queue->size - 1)) * sizeof(struct aql_packet);
}
