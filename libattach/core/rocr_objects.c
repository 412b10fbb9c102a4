#include "libattach/core/rocr_objects.h"

#include "libattach/core/aql.h"

#define WORD sizeof(uint64_t)
#define QUEUE_PAGE_SIZE 4096
#define LEAST_QUEUE_SIZE 256 // Of amd_queue_t, which the object's address follows.
#define OBJECT_SIZE (64 * WORD)
#define MAX_NODES 4096
#define MAX_DEVICE_TYPES 8

bool rocr_is(const struct reader *reader, uint64_t address, uint64_t class)
{
	return address && address % WORD == 0 &&
	       read_word_or_0(reader, address + WORD) == ((address + WORD) ^ class);
}

static uint64_t first_between(const struct reader *reader, uint64_t start, uint64_t end,
			      uint64_t class)
{
	for (uint64_t at = start; at < end; at += WORD) {
		uint64_t word = read_word_or_0(reader, at);
		if (rocr_is(reader, word, class))
			return word;
	}
	return 0;
}

uint64_t rocr_queue_object(const struct reader *reader, uint64_t handle)
{
	return first_between(reader, handle + LEAST_QUEUE_SIZE, handle + QUEUE_PAGE_SIZE,
			     ROCR_QUEUE);
}

uint64_t rocr_queue_behind(const struct reader *reader, uint64_t object)
{
	return object ? first_between(reader, object, object + OBJECT_SIZE, ROCR_QUEUE) : 0;
}

uint64_t rocr_agent_of(const struct reader *reader, uint64_t object)
{
	return object ? first_between(reader, object, object + OBJECT_SIZE, ROCR_AGENT) : 0;
}

// A proxy begins as a copy of its queue, with the same number.
uint64_t rocr_proxy_of(const struct reader *reader, uint64_t handle)
{
	uint64_t object = rocr_queue_object(reader, handle);
	uint64_t id = read_word_or_0(reader, handle + offsetof(struct aql_queue, id));
	for (uint64_t at = object; object && at < object + OBJECT_SIZE; at += WORD) {
		uint64_t word = read_word_or_0(reader, at);
		struct aql_queue proxy;
		if (word && word % QUEUE_PAGE_SIZE == 0 &&
		    aql_queue_kind(reader, word, &proxy) == AQL_PROXY && proxy.id == id)
			return word;
	}
	return 0;
}

static bool is_node_and_type(uint64_t word)
{
	return (uint32_t)word < MAX_NODES && word >> 32 < MAX_DEVICE_TYPES;
}

// It follows the agent's own handle; in ROCr 7, a vector after that, which is empty for a CPU.
// Before, those three words are never all zero.
static int64_t node_from(const struct reader *reader, uint64_t address)
{
	uint64_t words[4];
	if (!READ_VALUE(reader, address, &words))
		return -1;
	bool has_vector = !is_node_and_type(words[0]) || !(words[0] | words[1] | words[2]);
	uint64_t word = words[has_vector ? 3 : 0];
	return is_node_and_type(word) ? (int64_t)(uint32_t)word : -1;
}

int64_t rocr_node_of(const struct reader *reader, uint64_t agent)
{
	for (uint64_t at = agent; agent && at < agent + OBJECT_SIZE; at += WORD)
		if (read_word_or_0(reader, at) == agent)
			return node_from(reader, at + WORD);
	return -1;
}
