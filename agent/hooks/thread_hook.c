#include "agent/hooks/thread_hook.h"

#include <thread_db.h>

#include "agent/agent.h"
#include "agent/hooks/stray_threads.h"
#include "agent/patch/code_patch.h"
#include "agent/tools/dispatch.h"
#include "agent/wrap/open_calls.h"
#include "libattach/core/role.h"
#include "libattach/core/sys.h"

// A copy that outlives a fork, since a new thread's start routine is only to be had through it.
static struct glibc_layout layout;
static struct code_patch create_patch, death_patch;

#define MEMBER(type, pthread, offset) (*(volatile __typeof__(type) *)((pthread) + (offset)))
#define TID(pthread) MEMBER(int32_t, pthread, layout.pthread_tid)
#define REPORT_EVENTS(pthread) MEMBER(bool, pthread, layout.pthread_report_events)
#define START_ROUTINE(pthread) MEMBER(uint64_t, pthread, layout.pthread_start_routine)
#define NEXT_EVENT(pthread) MEMBER(uint64_t, pthread, layout.pthread_nextevent)
#define EVENT_NUMBER(pthread) \
	MEMBER(int, pthread, layout.pthread_eventbuf + PTHREAD_EVENTBUF_NUMBER)
#define EVENT_DATA(pthread) \
	MEMBER(uint64_t, pthread, layout.pthread_eventbuf + PTHREAD_EVENTBUF_DATA)
#define EVENT_MASK (*(_Atomic uint32_t *)layout.event_mask)
#define LAST_EVENT (*(_Atomic uint64_t *)layout.last_event)
#define STACK_CACHE_LOCK ((_Atomic uint32_t *)layout.stack_cache_lock)

// The control thread of the last attachment may still be on its way out.
static bool is_ours(uint64_t start_routine)
{
	return start_routine == START_ROUTINE(agent->control_thread);
}

static const char *role_of(int32_t tid, uint64_t start_routine)
{
	if (is_ours(start_routine))
		return ROLE_OURS;
	if (tid == agent->pid)
		return ROLE_MAIN;
	return merge_role_at(&agent->registry, start_routine);
}

// After a raw clone the main thread's descriptor keeps the parent's id.
static int32_t tid_of(uint64_t pthread)
{
	int32_t tid = TID(pthread);
	return tid > 0 && !START_ROUTINE(pthread) ? agent->pid : tid;
}

// A thread is known by its descriptor, or by its id if it has none.
static struct object *find_thread(uint64_t identity)
{
	return registry_find(&agent->registry, LATT_EVENT_THREAD_START, identity);
}

static bool is_known(uint64_t pthread, int32_t tid)
{
	const struct object *thread = find_thread(pthread);
	return thread && thread->birth.thread.tid == tid;
}

// Does nothing if the thread is known: a sweep and the thread's own hook may both have seen it.
static void add_thread(uint64_t pthread, int32_t tid, int64_t time_ns)
{
	if (is_known(pthread, tid))
		return;
	for (struct object *old; (old = find_thread(pthread)) || (old = find_thread(tid));)
		registry_remove(&agent->registry, old, LATT_UNKNOWN);
	uint64_t start_routine = START_ROUTINE(pthread);
	struct latt_event birth = {
		.kind = LATT_EVENT_THREAD_START,
		.ours = is_ours(start_routine),
		.time_ns = time_ns,
		.thread = { tid, role_of(tid, start_routine), pthread, start_routine },
	};
	registry_add(&agent->registry, &birth, pthread);
}

static void end_own_thread(void)
{
	each_thread_serve();
	if (agent->armed)
		open_calls_abandon();
	if (!agent_lock_if_armed())
		return;
	uint64_t self = cpu_pthread_self();
	add_thread(self, tid_of(self), LATT_UNKNOWN);
	// A tool may have started, or the thread become known, since it was served above.
	if (each_thread_is_due()) {
		agent_unlock();
		each_thread_serve();
		if (!agent_lock_if_armed())
			return;
	}
	EVENT_NUMBER(self) = TD_DEATH;
	REPORT_EVENTS(self) = false;
	struct object *thread = find_thread(self);
	if (thread)
		registry_remove(&agent->registry, thread, sys_now_ns());
	dispatch_deliver_and_unlock();
}

// glibc pushes the descriptor on one shared list and then calls us with no argument, so we take the
// whole list. Everyone on it is waiting for our lock, or is a child that cannot run until its
// parent has had that lock.
void on_thread_create(void)
{
	if (!agent_lock_if_armed())
		return;
	for (uint64_t pthread = atomic_exchange(&LAST_EVENT, 0), next; pthread; pthread = next) {
		next = NEXT_EVENT(pthread);
		NEXT_EVENT(pthread) = 0;
		if (EVENT_NUMBER(pthread) != TD_CREATE)
			continue;
		REPORT_EVENTS(pthread) = true;
		EVENT_DATA(pthread) = START_ROUTINE(pthread);
		START_ROUTINE(pthread) = (uint64_t)arch_thread_start_entry;
	}
	agent_unlock();
}

void on_thread_death(void)
{
	on_thread_create();
	end_own_thread();
}

void *on_thread_start(void)
{
	uint64_t self = cpu_pthread_self();
	START_ROUTINE(self) = EVENT_DATA(self);
	if (agent_lock_if_armed()) {
		thread_state_disown();
		add_thread(self, TID(self), sys_now_ns());
		dispatch_deliver_and_unlock();
		each_thread_serve();
	}
	return (void *)START_ROUTINE(self);
}

// glibc has no death event for the main thread.
static void *before_exit(struct call_frame *frame, void *next)
{
	if (!START_ROUTINE(cpu_pthread_self()))
		end_own_thread();
	return next;
}

// glibc's own event comes once the thread exists, and with locks held.
static void *before_create(struct call_frame *frame, void *next)
{
	if (!dispatch_is_wanted(LATT_EVENT_THREAD_CREATE) || !agent_lock_if_armed())
		return next;
	uint64_t start_routine = frame->arguments[2];
	dispatch_publish(&(struct latt_event){
		.kind = LATT_EVENT_THREAD_CREATE,
		.time_ns = sys_now_ns(),
		.thread = { tid_of(cpu_pthread_self()), role_of(0, start_routine), 0,
			    start_routine },
	});
	dispatch_deliver_and_unlock();
	return next;
}

void thread_hook_wrap(void)
{
	static struct wrap exits = { "pthread_exit", NULL, { .step = before_exit }, true };
	static struct wrap creates = { "pthread_create", NULL, { .step = before_create }, true };
	wraps_add_own(&exits);
	wraps_add_own(&creates);
}

int thread_hook_install(void)
{
	layout = agent->setup.layout;
	int error = code_patch_apply(&create_patch, (void *)layout.create_event,
				     arch_thread_create_entry);
	return error ? error
		     : code_patch_apply(&death_patch, (void *)layout.death_event,
					arch_thread_death_entry);
}

void thread_hook_forget_old_events(void)
{
	LAST_EVENT = 0;
}

static bool has_ended(uint64_t pthread)
{
	return MEMBER(int, pthread, layout.pthread_cancelhandling) & PTHREAD_EXITING_BIT ||
	       EVENT_NUMBER(pthread) == TD_DEATH;
}

static bool will_announce_itself(uint64_t pthread)
{
	return START_ROUTINE(pthread) == (uint64_t)arch_thread_start_entry;
}

static bool set_report_events(void *context, uint64_t pthread)
{
	REPORT_EVENTS(pthread) = *(bool *)context;
	return true;
}

// Until the kernel has written the id, a descriptor from the cache holds its last thread's remains:
// the id is 0, or -1 after a join. Such a thread comes to the hook, or is found by a later sweep.
// In the child of a raw clone, the lists still hold the parent's threads.
static bool add_if_running(void *context, uint64_t pthread)
{
	int32_t tid = tid_of(pthread);
	if (tid > 0 && !has_ended(pthread) && !will_announce_itself(pthread) &&
	    !is_known(pthread, tid) && agent_has_thread(tid)) {
		REPORT_EVENTS(pthread) = true;
		add_thread(pthread, tid, LATT_UNKNOWN);
	}
	return true;
}

// glibc lists a new thread before its parent checks its own report_events. So with the lists locked
// and every flag set, each creation is either in a list by now or will come to the hook.
void thread_hook_cut(void)
{
	EVENT_MASK = __td_eventmask(TD_CREATE) | __td_eventmask(TD_DEATH);
	sys_lock(STACK_CACHE_LOCK);
	thread_list_walk(&own_memory, &layout, set_report_events, &(bool){ true });
	sys_unlock(STACK_CACHE_LOCK);
	thread_hook_sweep();
}

// The descriptor of a thread that has gone may be unmapped, so we ask the kernel. To the kernel the
// main thread lives as long as the process, but its descriptor is always there.
static bool is_gone(const struct object *thread)
{
	if (thread->birth.thread.tid == agent->pid)
		return !TID(thread->identity);
	return !agent_has_thread(thread->birth.thread.tid);
}

void thread_hook_sweep(void)
{
	sys_lock(STACK_CACHE_LOCK);
	agent_lock();
	if (thread_list_walk(&own_memory, &layout, add_if_running, NULL) != WALK_DONE)
		agent->replay_gap = "glibc's list of threads is damaged";
	sys_unlock(STACK_CACHE_LOCK);
	FOR_EACH_OBJECT (thread, &agent->registry, LATT_EVENT_THREAD_START)
		if (is_gone(thread))
			registry_remove(&agent->registry, thread, LATT_UNKNOWN);
	agent_unlock();
}

static bool has_other_tid(void *tid, uint64_t pthread)
{
	return tid_of(pthread) != *(int32_t *)tid;
}

static bool glibc_lists(int32_t tid)
{
	sys_lock(STACK_CACHE_LOCK);
	bool listed = thread_list_walk(&own_memory, &layout, has_other_tid, &tid) != WALK_DONE;
	sys_unlock(STACK_CACHE_LOCK);
	return listed;
}

static void add_stray(int32_t tid)
{
	struct latt_event birth = { .kind = LATT_EVENT_THREAD_START,
				    .time_ns = LATT_UNKNOWN,
				    .thread.tid = tid };
	agent_lock();
	if (!find_thread(tid))
		registry_add(&agent->registry, &birth, tid);
	agent_unlock();
}

void thread_hook_find_strays(void)
{
	stray_threads_find(glibc_lists, add_stray);
}

void thread_hook_remove(void)
{
	EVENT_MASK = 0;
	sys_lock(STACK_CACHE_LOCK);
	thread_list_walk(&own_memory, &layout, set_report_events, &(bool){ false });
	sys_unlock(STACK_CACHE_LOCK);
	code_patch_revert(&death_patch);
	code_patch_revert(&create_patch);
}
