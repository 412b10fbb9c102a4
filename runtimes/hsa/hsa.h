// The adapter for ROCr, the HSA runtime that HIP and AMD's OpenCL rest on.
//
// It watches each AQL packet as its doorbell is rung, and takes no part in how kernels complete: a
// program's own signals are only ever read. So nothing is left to do when it leaves.
#pragma once

#include "agent/base/careful_reader.h"
#include "agent/gpu/work.h"
#include "agent/runtimes/adapter.h"
#include "libattach/core/aql.h"

#define HSA_MAX_AGENTS 256

// Every handle of HSA's is one word. Each function returns an hsa_status_t, which is 0 for success.
typedef int hsa_visitor(uint64_t handle, void *context);

struct hsa_pointer_info {
	uint32_t size, type;
	uint64_t address, host_address, bytes, user_data, agent;
};

// What we call ourselves, past all wrappers of ours and of tools.
struct hsa_calls {
	int (*init)(void);
	int (*shut_down)(void);
	int (*system_get_info)(int attribute, void *ret);
	int (*system_get_major_extension_table)(uint16_t extension, uint16_t major, size_t size,
						void *ret);
	int (*iterate_agents)(hsa_visitor *visit, void *context);
	int (*agent_get_info)(uint64_t agent, int attribute, void *ret);
	int (*executable_get_info)(uint64_t executable, int attribute, void *ret);
	int (*executable_iterate_symbols)(uint64_t executable,
					  int (*visit)(uint64_t, uint64_t, void *), void *context);
	int (*executable_symbol_get_info)(uint64_t symbol, int attribute, void *ret);
	int (*signal_destroy)(uint64_t signal);
	void (*signal_store_screlease)(uint64_t signal, int64_t value);
	int (*amd_signal_create)(int64_t value, uint32_t consumer_count, const void *consumers,
				 uint64_t attributes, uint64_t *ret);
	int (*amd_pointer_info)(uint64_t address, struct hsa_pointer_info *ret, void *allocate,
				void *count_ret, void *agents_ret);
	int (*amd_profiling_set_profiler_enabled)(uint64_t queue, int enable);
	int (*amd_profiling_async_copy_enable)(bool enable);
	int (*amd_profiling_get_async_copy_time)(uint64_t signal, uint64_t ret[2]);
	int (*amd_profiling_convert_tick_to_system_domain)(uint64_t agent, uint64_t ticks,
							   uint64_t *ret);
	int (*amd_queue_cu_get_mask)(uint64_t queue, uint32_t bits, uint32_t *ret);
	int (*amd_queue_cu_set_mask)(uint64_t queue, uint32_t bits, const uint32_t *mask);
};

// Each part lists its wrappers, and ends the list with an empty row.
struct hsa_wrapper {
	const char *name;
	void *wrapper, *next;
	bool optional; // Some releases lack the function.
};
#define HSA_WRAPPER(name, ...)                                       \
	{                                                            \
		"hsa_" #name, wrap_##name, &next_##name, __VA_ARGS__ \
	}

// Only one copy of ROCr can have the GPU, so this is the adapter's whole state.
extern struct hsa {
	struct runtime *_Atomic runtime;
	_Atomic bool following; // An initialised runtime.
	_Atomic bool times_copies;
	bool forgets_masks; // It may say that a queue has all compute units, whatever was set.
	struct hsa_calls call;
	_Atomic size_t agent_count;
	struct hsa_agent {
		uint64_t handle;
		int64_t id;
	} agents[HSA_MAX_AGENTS];
} hsa;

// adapter.c

// A wrapper that makes or ends objects is between these, so that no survey sees it half done.
bool hsa_change_begin(void);
void hsa_change_end(bool begun);
// LATT_UNKNOWN for a handle that is no agent's.
int64_t hsa_agent_id(uint64_t handle);
// On CLOCK_MONOTONIC.
int64_t hsa_time_ns(uint64_t system_ticks);

// memory.c

extern const struct hsa_wrapper hsa_memory_wrappers[];
// It finds the queues too.
void hsa_memory_survey(const struct careful_reader *careful);

// code.c

extern const struct hsa_wrapper hsa_code_wrappers[];
// Returns false if the runtime cannot list its code objects.
bool hsa_code_begin(void);
void hsa_code_survey(void);
void hsa_code_forget(bool inherited);
// A copy from gpu_allocate(), of its length and one; NULL if no kernel is known at that address.
char *hsa_kernel_name(uint64_t address);

// queues.c

extern const struct hsa_wrapper hsa_queue_wrappers[];
void hsa_queue_found(uint64_t handle, const struct reader *reader);
// Drops those that are there no longer.
void hsa_queues_check(const struct reader *reader);
// Has the runtime time its copies, and returns whether it does.
bool hsa_queues_time_copies(const struct reader *reader, bool has_copied);
bool hsa_queues_poll(void);
// If `alive`, the runtime and its queues are still there.
void hsa_queues_forget(bool alive, bool inherited);

// packets.c and copies.c

extern const struct hsa_wrapper hsa_packet_wrappers[];
extern const struct hsa_wrapper hsa_copy_wrappers[];
