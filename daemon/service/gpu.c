#include "daemon/service/gpu.h"

#include "proto/macros.h"

static void add_agent(struct json_object *object, const struct latt_gpu_agent *agent)
{
	json_add(object, "node", json_int(agent->node));
	json_add(object, "name", json_text(agent->name));
	json_add(object, "device", json_text(agent->device));
	json_add(object, "compute_units", json_int(agent->compute_units));
	json_add(object, "memory_bytes", json_int(agent->memory_bytes));
}

static void add_kernel(struct json_object *object, const struct latt_gpu_kernel *kernel)
{
	json_add(object, "name", json_text(kernel->name));
	json_add(object, "address", json_address(kernel->address));
}

void reply_describe_queue(struct json_object *object, const struct latt_gpu_queue *queue)
{
	json_add(object, "handle", json_address(queue->handle));
	json_add(object, "node", json_int(queue->node));
	json_add(object, "size", json_int(queue->size));
	json_add(object, "read_index", json_int(queue->read_index));
	json_add(object, "write_index", json_int(queue->write_index));
	json_add(object, "next", json_text(queue->next));
	struct json_object *oldest =
		json_add(object, "oldest_kernel",
			 queue->oldest_packet == LATT_UNKNOWN ? NULL : json_object_new_object());
	if (!oldest)
		return;
	add_kernel(oldest, &queue->oldest_kernel);
	json_add(oldest, "packet", json_int(queue->oldest_packet));
}

static void add_code_object(struct json_object *object, const struct latt_gpu_code_object *code)
{
	json_add(object, "uri", json_text(code->uri));
	json_add(object, "address", json_address(code->address));
	json_add(object, "size", json_int(code->size));
	struct json_object *list =
		json_add(object, "kernels", code->kernels ? json_object_new_array() : NULL);
	FOR_EACH (kernel, code->kernels, code->kernel_count)
		add_kernel(json_append_object(list), *kernel);
}

static void add_allocation(struct json_object *object, const struct latt_gpu_allocation *allocation)
{
	json_add(object, "address", json_address(allocation->address));
	json_add(object, "size", json_int(allocation->size));
	json_add(object, "node", json_int(allocation->node));
}

static void add_usage(struct json_object *object, const struct latt_gpu_usage *usage)
{
	json_add(object, "driver", json_text(usage->driver));
	json_add(object, "device", json_text(usage->device));
	json_add(object, "client", json_int(usage->client));
	json_add(object, "of", json_text(usage->of));
	json_add(object, "measure", json_text(usage->measure));
	json_add(object, "value", json_int(usage->value));
	json_add(object, "unit", json_text(usage->unit));
}

struct json_object *json_from_gpu(const struct latt_gpu *gpu)
{
	struct json_object *object = json_object_new_object();
	struct json_object *list = json_add(object, "agents", json_object_new_array());
	FOR_EACH (agent, gpu->agents, gpu->agent_count)
		add_agent(json_append_object(list), *agent);
	list = json_add(object, "queues", json_object_new_array());
	FOR_EACH (queue, gpu->queues, gpu->queue_count)
		reply_describe_queue(json_append_object(list), *queue);
	list = json_add(object, "code_objects", json_object_new_array());
	FOR_EACH (code, gpu->code_objects, gpu->code_object_count)
		add_code_object(json_append_object(list), *code);
	list = json_add(object, "allocations",
			gpu->lacks_allocations ? NULL : json_object_new_array());
	FOR_EACH (allocation, gpu->allocations, gpu->allocation_count)
		add_allocation(json_append_object(list), *allocation);
	list = json_add(object, "usage", json_object_new_array());
	FOR_EACH (usage, gpu->usage, gpu->usage_count)
		add_usage(json_append_object(list), *usage);
	return object;
}
