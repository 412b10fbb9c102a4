// ROCr's own C++ objects, by reading. Their layouts differ by release, so a member is known by what
// it points at: each such object has, after its vtable, a word made of its address and its class.
// The reader must survive any address.
#pragma once

#include "libattach/core/reader.h"

#define ROCR_AGENT 0xf6bc25eb17e6f917
#define ROCR_QUEUE 0xfa3906a679f9db49
#define ROCR_REGION 0x9c961f19ee175bb3

bool rocr_is(const struct reader *reader, uint64_t address, uint64_t class);

// Each of these returns 0 for none.

// The object behind a queue's handle.
uint64_t rocr_queue_object(const struct reader *reader, uint64_t handle);
// The one that a proxy's passes its packets to.
uint64_t rocr_queue_behind(const struct reader *reader, uint64_t object);
// The agent of a hardware queue's, or of a region. Its address is its handle.
uint64_t rocr_agent_of(const struct reader *reader, uint64_t object);
// The handle that the program has for a queue, if a profiler intercepts that.
uint64_t rocr_proxy_of(const struct reader *reader, uint64_t handle);

// In the driver's topology; or -1.
int64_t rocr_node_of(const struct reader *reader, uint64_t agent);
