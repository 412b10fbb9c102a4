// What the parts of the CUDA adapter share. There is nothing here in a build without CUPTI's
// headers.
#pragma once

#ifdef LATEATTACH_CUPTI

#include <cupti.h>

#include "agent/gpu/gpu.h"
#include "agent/gpu/work.h"

#define CUDA_NAME_SIZE 4096 // Of a kernel.

// clang-format off
#define CUPTI_FUNCTIONS(X) \
	X(cuptiGetVersion) X(cuptiGetResultString) X(cuptiGetTimestamp) X(cuptiGetContextId) \
	X(cuptiGetDeviceId) X(cuptiGetStreamIdEx) X(cuptiSubscribe) X(cuptiUnsubscribe) \
	X(cuptiEnableDomain) X(cuptiActivityRegisterCallbacks) X(cuptiActivityEnable) \
	X(cuptiActivityEnableAndDump) X(cuptiActivityDisable) X(cuptiActivityFlushAll) \
	X(cuptiActivityGetNextRecord) X(cuptiActivityGetNumDroppedRecords)
// clang-format on
#define CUPTI_MEMBER(name) __typeof__(name) *(name);

extern struct cupti {
	CUPTI_FUNCTIONS(CUPTI_MEMBER)
} cupti;

// NULL unless it is followed.
extern struct runtime *_Atomic cuda_runtime;
// Whether its devices and streams have been listed.
extern _Atomic bool cuda_surveyed;
// Whether a kernel that is launched now gets a record.
extern _Atomic bool cuda_records_work;

// Fills in `cupti`, from a library that then stays loaded. Returns NULL, or why it failed.
const char *cupti_load(const struct runtime *driver);
// Joins the parts, up to a NULL, in a text that lasts until the next call.
const char *cuda_explain(const char *const *parts);
#define CUDA_EXPLAIN(...) cuda_explain((const char *const[]){ __VA_ARGS__, NULL })

// Calls, and the objects that they make.
void CUPTIAPI cuda_on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
			       const void *data);

// As a call of the driver's begins and returns.
void cuda_dispatch_begin(CUpti_CallbackId id, const CUpti_CallbackData *data);
void cuda_dispatch_end(CUpti_CallbackId id, const CUpti_CallbackData *data, bool accepted);
// If that launch was running alone, the next may.
void cuda_turn_end(uint32_t correlation);
void cuda_on_graph_node(void);
void cuda_dispatches_forget(void);

// Kernels, copies, and the streams that were there before us.
void CUPTIAPI cuda_on_buffer_request(uint8_t **buffer_ret, size_t *size_ret, size_t *limit_ret);
void CUPTIAPI cuda_on_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
			     size_t used);

// Reports the work that has ended. CUPTI holds back a whole buffer for one record that is not
// complete, unless it is `forced`; and then that record is lost.
void cuda_flush(bool forced);

// CUDA's numbers, as the handles of our objects.

// A handle is never 0.
static inline uint64_t cuda_device_handle(uint32_t ordinal)
{
	return ordinal + 1ULL;
}

static inline uint64_t cuda_stream_handle(uint32_t context, uint32_t stream)
{
	return (uint64_t)context << 32 | stream;
}

// For an object that is found, `time_ns` is LATT_UNKNOWN.
struct latt_event cuda_birth_of(enum latt_event_kind kind, uint64_t handle, uint32_t device,
				int64_t time_ns);

#endif
