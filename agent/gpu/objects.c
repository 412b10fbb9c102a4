#include "agent/gpu/objects.h"

#include <string.h>

#include "agent/agent.h"
#include "agent/gpu/calls.h"
#include "agent/tools/dispatch.h"
#include "proto/macros.h"

enum {
	FOUND,
	SOUGHT
};

// An object's `start` is its runtime, and its `pass` one of those.
#define FOR_EACH_OBJECT_OF(object, runtime, kind)                     \
	FOR_EACH_OBJECT_NEWEST_FIRST (object, &agent->registry, kind) \
		if ((object)->start == (uint64_t)(runtime))

static void deliver_and_unlock(void)
{
	struct gpu_thread *thread = gpu_quiet_begin();
	dispatch_deliver_and_unlock();
	gpu_quiet_end(thread);
}

uint64_t gpu_object_add(const struct runtime *runtime, const struct latt_event *birth)
{
	if (!agent_lock_if_armed())
		return 0;
	uint64_t handle = birth->gpu_object.handle;
	struct object *object = NULL;
	if (runtime && runtime->followed && runtime->state == LATT_RUNTIME_INITIALISED) {
		object = registry_find(&agent->registry, birth->kind, handle);
		if (object && birth->time_ns != LATT_UNKNOWN) {
			registry_remove(&agent->registry, object, birth->time_ns);
			object = NULL;
		}
		struct latt_event named = *birth;
		named.gpu_object.runtime = runtime->row->name;
		object = object ? object : registry_add(&agent->registry, &named, handle);
	}
	uint64_t id = object ? object->birth.id : 0;
	if (object) {
		object->start = (uint64_t)runtime;
		object->pass = FOUND;
	}
	deliver_and_unlock();
	return id;
}

void gpu_object_remove(enum latt_event_kind birth_kind, uint64_t handle)
{
	if (!agent_lock_if_armed())
		return;
	struct object *object = registry_find(&agent->registry, birth_kind, handle);
	if (object)
		registry_remove(&agent->registry, object, sys_now_ns());
	deliver_and_unlock();
}

int64_t gpu_object_id(enum latt_event_kind birth_kind, uint64_t handle)
{
	if (!agent_lock_if_armed())
		return LATT_UNKNOWN;
	const struct object *object = registry_find(&agent->registry, birth_kind, handle);
	int64_t id = object ? (int64_t)object->birth.id : LATT_UNKNOWN;
	agent_unlock();
	return id;
}

void gpu_objects_mark(const struct runtime *runtime, enum latt_event_kind birth_kind)
{
	agent_lock();
	FOR_EACH_OBJECT_OF (object, runtime, birth_kind)
		object->pass = SOUGHT;
	agent_unlock();
}

void gpu_objects_sweep(const struct runtime *runtime, enum latt_event_kind birth_kind)
{
	agent_lock();
	FOR_EACH_OBJECT_OF (object, runtime, birth_kind)
		if (object->pass == SOUGHT)
			registry_remove(&agent->registry, object, LATT_UNKNOWN);
	deliver_and_unlock();
}

void gpu_objects_end(const struct runtime *runtime, int64_t time_ns)
{
	static const enum latt_event_kind kinds[] = { LATT_EVENT_GPU_ALLOC,
						      LATT_EVENT_GPU_CODE_LOAD,
						      LATT_EVENT_GPU_QUEUE_CREATE,
						      LATT_EVENT_GPU_AGENT };
	FOR_EACH (kind, kinds, ARRAY_SIZE(kinds))
		FOR_EACH_OBJECT_OF (object, runtime, *kind)
			registry_remove(&agent->registry, object, time_ns);
}
