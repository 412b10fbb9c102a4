// The listener goes in first, and then the runtime's roles are read and its objects listed. Both
// feed the registry by identity, so nothing falls between them or comes twice.
#include "agent/runtimes/announced.h"

#include <string.h>

#include "agent/agent.h"
#include "agent/runtimes/names.h"
#include "agent/tools/dispatch.h"
#include "libattach/core/sys.h"
#include "proto/hash.h"
#include "proto/macros.h"

#define LIST_PATIENCE_NS NS_PER_S
#define MAX_TEXT_SIZE 256

// The thread that is in a runtime's list_objects(). It has the loader's lock.
static _Atomic uint64_t lister;

// In the registry, the `start` of a role or an object is its runtime. The `end` of a role is the
// text of the one that the thread had without it.

static struct latt_announcer *announcer_of(const struct runtime *runtime)
{
	return (struct latt_announcer *)runtime->announcer.address;
}

static int64_t id_of(const struct runtime *runtime)
{
	const struct object *birth =
		registry_find(&agent->registry, LATT_EVENT_RUNTIME_INIT, (uint64_t)runtime);
	return birth ? (int64_t)birth->birth.id : LATT_UNKNOWN;
}

static struct latt_event *birth_of_thread(int64_t tid)
{
	struct object *thread = agent->registry.newest[LATT_EVENT_THREAD_START];
	while (thread && thread->birth.thread.tid != tid)
		thread = thread->previous;
	return thread ? &thread->birth : NULL;
}

static void drop_role(struct object *role, int64_t time_ns)
{
	struct latt_event *thread = birth_of_thread(role->birth.role.tid);
	if (thread)
		thread->thread.role = (const char *)role->end;
	registry_remove(&agent->registry, role, time_ns);
}

// A thread has one role at a time, and a later replay of its start has that.
static void set_role(const struct runtime *runtime, int32_t tid, const char *name, int64_t time_ns)
{
	struct object *role = registry_find(&agent->registry, LATT_EVENT_ROLE_TAKE, (uint64_t)tid);
	bool is_own = role && role->start == (uint64_t)runtime;
	if (name ? is_own && strcmp(role->birth.role.name, name) == 0 : !is_own)
		return;
	if (role)
		drop_role(role, time_ns);
	struct latt_event *thread = name ? birth_of_thread(tid) : NULL;
	struct latt_event birth = { LATT_EVENT_ROLE_TAKE, .time_ns = time_ns,
				    .role = { id_of(runtime), tid, name } };
	if (!thread || !(role = registry_add(&agent->registry, &birth, (uint64_t)tid)))
		return;
	role->start = (uint64_t)runtime;
	role->end = (uint64_t)thread->thread.role;
	if (tid != agent->pid)
		thread->thread.role = name_text(name_of_text(name));
}

void announced_thread_ends(const struct latt_event *exit)
{
	struct object *role =
		registry_find(&agent->registry, LATT_EVENT_ROLE_TAKE, (uint64_t)exit->thread.tid);
	if (role)
		registry_remove(&agent->registry, role, exit->time_ns);
}

struct role_reading {
	const struct runtime *runtime;
	int64_t time_ns;
};

static void take_role(void *context, int32_t tid, const char *name)
{
	const struct role_reading *reading = context;
	set_role(reading->runtime, tid, name, reading->time_ns);
}

// Without the listener we would not hear of their ends. `data` is set once that is in.
static void read_roles(struct runtime *runtime, int64_t time_ns)
{
	if (runtime->data && runtime->state == LATT_RUNTIME_INITIALISED &&
	    !announcer_walk_roles(&runtime->image, runtime->announcer.address, take_role,
				  &(struct role_reading){ runtime, time_ns }))
		agent->replay_gap = "the roles that a runtime announces cannot be read";
}

static const char *cut(const char *text, char buffer[MAX_TEXT_SIZE])
{
	if (!text || strlen(text) < MAX_TEXT_SIZE)
		return text;
	buffer[MAX_TEXT_SIZE - 1] = '\0';
	return memcpy(buffer, text, MAX_TEXT_SIZE - 1);
}

static uint64_t identity_of(const struct runtime *runtime, uint64_t handle)
{
	return hash_word(hash_word(0, (uint64_t)runtime), handle);
}

static struct object *find_object(const struct runtime *runtime, uint64_t handle)
{
	return registry_find(&agent->registry, LATT_EVENT_OBJECT_CREATE,
			     identity_of(runtime, handle));
}

static void create(const struct runtime *runtime, uint64_t handle, const char *type,
		   const char *name)
{
	if (find_object(runtime, handle))
		return;
	char buffers[2][MAX_TEXT_SIZE];
	struct latt_event birth = {
		LATT_EVENT_OBJECT_CREATE,
		.time_ns = lister == cpu_pthread_self() ? LATT_UNKNOWN : sys_now_ns(),
		.object = { id_of(runtime), handle, cut(type, buffers[0]), cut(name, buffers[1]) }
	};
	struct object *object =
		registry_add(&agent->registry, &birth, identity_of(runtime, handle));
	if (object)
		object->start = (uint64_t)runtime;
}

static void destroy(const struct runtime *runtime, uint64_t handle)
{
	struct object *object = find_object(runtime, handle);
	if (object)
		registry_remove(&agent->registry, object, sys_now_ns());
}

static struct runtime *runtime_of(const struct latt_announcer *announcer)
{
	FOR_EACH_RUNTIME (runtime)
		if (announcer_of(runtime) == announcer)
			return runtime;
	return NULL;
}

static void hear(struct latt_announcer *announcer, uint32_t news, uint64_t handle, const char *type,
		 const char *name)
{
	if (!agent_lock_if_armed())
		return;
	struct runtime *runtime = runtime_of(announcer);
	bool started = runtime && runtime->state == LATT_RUNTIME_INITIALISED;
	if (started && news == LATT_NEWS_ROLE)
		set_role(runtime, (int32_t)handle, name, sys_now_ns());
	else if (started && news == LATT_NEWS_CREATE)
		create(runtime, handle, type, name);
	else if (started && news == LATT_NEWS_DESTROY)
		destroy(runtime, handle);
	dispatch_deliver_and_unlock();
	if (runtime && news == LATT_NEWS_STATE)
		runtime_check(runtime);
}

static bool list_objects(const struct runtime *runtime)
{
	int (*list)(void) = announcer_of(runtime)->list_objects;
	if (!list)
		return true;
	if (!runtime_owns(&runtime->image, (uint64_t)list, 1, PF_X))
		return false;
	bool listed;
	int64_t deadline_ns = sys_now_ns() + LIST_PATIENCE_NS;
	struct callback_state state = dispatch_begin_callbacks();
	lister = cpu_pthread_self();
	while (!(listed = runtime->state != LATT_RUNTIME_INITIALISED || list() == 0) &&
	       sys_now_ns() < deadline_ns)
		sys_sleep_ns(100 * NS_PER_US);
	lister = 0;
	dispatch_end_callbacks(state);
	return listed;
}

static void attach(struct runtime *runtime)
{
	__atomic_store_n(&announcer_of(runtime)->listener, hear, __ATOMIC_SEQ_CST);
	if (runtime_read_state(runtime->row, &runtime->image, &runtime->facts) != runtime->state)
		runtime_check(runtime);
	bool listed = list_objects(runtime);
	agent_lock();
	if (!listed)
		agent->replay_gap = "a runtime that announces objects did not list them";
	runtime->data = runtime;
	read_roles(runtime, LATT_UNKNOWN);
	agent_unlock();
}

static void detach(struct runtime *runtime, bool mapped)
{
	if (mapped)
		__atomic_store_n(&announcer_of(runtime)->listener, NULL, __ATOMIC_SEQ_CST);
}

static void end_all(enum latt_event_kind kind, const struct runtime *runtime, int64_t time_ns)
{
	FOR_EACH_OBJECT_NEWEST_FIRST (object, &agent->registry, kind) {
		if (object->start != (uint64_t)runtime)
			continue;
		if (kind == LATT_EVENT_ROLE_TAKE)
			drop_role(object, time_ns);
		else
			registry_remove(&agent->registry, object, time_ns);
	}
}

static void ending(struct runtime *runtime, int64_t time_ns)
{
	end_all(LATT_EVENT_OBJECT_CREATE, runtime, time_ns);
	end_all(LATT_EVENT_ROLE_TAKE, runtime, time_ns);
}

const struct runtime_adapter announced_adapter = {
	.attach = attach,
	.detach = detach,
	.began = read_roles,
	.ending = ending,
};
