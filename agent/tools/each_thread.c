#include "agent/tools/each_thread.h"

#include <errno.h>
#include <sys/mman.h>

#include "agent/agent.h"
#include "agent/tools/dispatch.h"
#include "arch/agent.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"

// A borrowed thread may have little of its own stack left.
#define ERRAND_STACK_SIZE ((size_t)1 << 20)

#define FOR_EACH_THREAD(thread) FOR_EACH_OBJECT (thread, &agent->registry, LATT_EVENT_THREAD_START)

// One thread's run through the callbacks. The engine cuts short one that faults or would deadlock,
// and enters again; this then has what is left to undo.
struct errand {
	struct callback_state state;
	struct tool *tool; // Whose callback is running, or NULL.
	struct latt_event event;
};

static uint32_t bit_of(const struct tool *tool)
{
	return 1U << (tool - agent->tools);
}

static bool is_owed(const struct object *thread, const struct tool *tool)
{
	return agent->each_thread.tools & ~thread->served & bit_of(tool) && !thread->birth.ours;
}

static struct latt_event event_for(const struct object *thread, const struct tool *tool)
{
	struct latt_event event = thread->birth;
	event.replayed = event.time_ns < tool->started_ns;
	return event;
}

int each_thread_request(struct latt_tool *handle, latt_callback *callback, void *context)
{
	struct tool *tool = tool_of_handle(handle);
	if (!tool)
		return -ESHUTDOWN;
	if (!callback || tool->state != TOOL_ADDED || tool->on_each_thread.callback)
		return -EINVAL;
	tool->on_each_thread = (struct subscription){ callback, context };
	return 0;
}

void each_thread_begin(struct tool *tool)
{
	agent->each_thread.tools &= ~bit_of(tool);
	if (!tool->on_each_thread.callback)
		return;
	tool->started_ns = sys_now_ns();
	FOR_EACH_THREAD (thread)
		thread->served &= ~bit_of(tool);
	agent->each_thread.tools |= bit_of(tool);
	// The engine looks for its timeout, and then needs a moment to say what it found.
	int64_t patience_ms = (int64_t)agent->courier.request.timeout_ms + VISIT_LEASE_MS;
	agent->each_thread.due_ns = tool->started_ns + patience_ms * NS_PER_MS;
}

static bool can_be_borrowed(const struct object *thread)
{
	return agent->each_thread.tools & ~thread->served && !thread->birth.ours &&
	       thread->birth.thread.pthread;
}

static void drop_roll(struct each_thread *each)
{
	if (each->roll)
		SYS(munmap, each->roll, each->roll_size);
	each->roll = NULL;
}

void each_thread_call_roll(void)
{
	struct each_thread *each = &agent->each_thread;
	if (!each->due_ns)
		return;
	drop_roll(each);
	each->roll_size = sizeof(*each->roll);
	FOR_EACH_THREAD (thread)
		each->roll_size += sizeof(*each->roll->tids);
	each->roll = sys_map(NULL, each->roll_size, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1);
	if (!each->roll) {
		each->due_ns = 0;
		return;
	}
	each->roll->entry = (uint64_t)arch_borrowed_thread_entry;
	FOR_EACH_THREAD (thread)
		if (can_be_borrowed(thread))
			each->roll->tids[each->roll->count++] = (int32_t)thread->birth.thread.tid;
	agent->courier.mailbox->reply.values[1] = (uint64_t)each->roll;
}

static struct object *own_thread(void)
{
	return registry_find(&agent->registry, LATT_EVENT_THREAD_START, cpu_pthread_self());
}

bool each_thread_is_due(void)
{
	const struct object *thread = agent->each_thread.tools ? own_thread() : NULL;
	FOR_EACH (tool, agent->tools, thread ? MAX_TOOLS : 0)
		if (tool->state == TOOL_RUNNING && is_owed(thread, tool))
			return true;
	return false;
}

static void take_next_call(struct errand *errand)
{
	struct object *thread = own_thread();
	FOR_EACH_TOOL_IN_ORDER (tool) {
		if (thread && tool->state == TOOL_RUNNING && is_owed(thread, tool)) {
			thread->served |= bit_of(tool);
			tool->calls++;
			errand->tool = tool;
			errand->event = event_for(thread, tool);
			return;
		}
	}
}

static void run_callbacks(void *argument)
{
	struct errand *errand = argument;
	while (agent_lock_if_armed()) {
		if (errand->tool)
			errand->tool->calls--;
		errand->tool = NULL;
		take_next_call(errand);
		agent_unlock();
		if (!errand->tool)
			return;
		const struct subscription *each = &errand->tool->on_each_thread;
		each->callback(errand->tool->handle, &errand->event, each->context);
	}
}

void each_thread_serve(void)
{
	if (!agent->each_thread.tools)
		return;
	struct errand errand = { dispatch_begin_callbacks() };
	run_callbacks(&errand);
	dispatch_end_callbacks(errand.state);
}

// The caller keeps the tool from finishing.
static void report(struct tool *tool, struct latt_event event, const char *reason)
{
	event.kind = LATT_EVENT_THREAD_MISSED;
	event.replayed = false;
	event.time_ns = sys_now_ns();
	event.thread.role = NULL; // The thread may have ended, and taken that text with it.
	event.thread.reason = reason;
	agent_lock();
	dispatch_queue_for(tool, &event);
	agent_unlock();
	attachment_write(tool->attachment, tool_name(tool), &event);
}

// It lies at the top of a new stack, which has a guard page.
static struct errand *create_errand(void)
{
	char *stack = sys_map(NULL, ERRAND_STACK_SIZE, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1);
	if (!stack)
		return NULL;
	SYS(mprotect, stack, CPU_PAGE_SIZE, PROT_NONE);
	struct errand *errand = (struct errand *)(stack + ERRAND_STACK_SIZE) - 1;
	*errand = (struct errand){ dispatch_begin_callbacks() };
	return errand;
}

static struct errand *exchange_errand(struct errand *new)
{
	if (!agent_lock_if_armed())
		return NULL;
	struct object *thread = own_thread();
	struct errand *old = thread ? thread->errand : NULL;
	if (thread)
		thread->errand = new;
	agent_unlock();
	return old;
}

static void resume_errand(void *argument)
{
	struct errand *errand = argument;
	if (errand->tool)
		report(errand->tool, errand->event,
		       "its callback faulted or would have deadlocked, and was cut short");
	run_callbacks(errand);
}

void on_borrowed_thread(void)
{
	if (!agent->running)
		return;
	struct errand *errand = exchange_errand(NULL);
	errand = errand ? errand : create_errand();
	if (!errand)
		return;
	exchange_errand(errand);
	arch_call_on_stack(errand, resume_errand, errand);
	exchange_errand(NULL);
	struct callback_state state = errand->state;
	SYS(munmap, (char *)(errand + 1) - ERRAND_STACK_SIZE, ERRAND_STACK_SIZE);
	// If it was waiting at a cancellation point and has been cancelled meanwhile, it ends here.
	dispatch_end_callbacks(state);
}

// A thread that began after the tool did is about to serve itself. A `tid` of 0 is any.
static bool take_missed(const struct tool *tool, int32_t tid, struct latt_event *ret)
{
	FOR_EACH_THREAD (thread) {
		if (!is_owed(thread, tool) || (tid && thread->birth.thread.tid != tid))
			continue;
		*ret = event_for(thread, tool);
		if (ret->replayed) {
			thread->served |= bit_of(tool);
			return true;
		}
	}
	return false;
}

static void report_missed(struct tool *tool, int32_t tid, const char *reason)
{
	while (agent->each_thread.tools & bit_of(tool)) {
		struct latt_event event;
		agent_lock();
		bool found = take_missed(tool, tid, &event);
		agent_unlock();
		if (!found)
			return;
		report(tool, event, event.thread.pthread ? reason : "glibc did not make it");
	}
}

void each_thread_take_excuses(void)
{
	struct mailbox_request *request = &agent->courier.request;
	size_t count = LESSER(request->args[0], MAX_EXCUSES);
	FOR_EACH (excuse, (struct thread_excuse *)request->text, count) {
		excuse->reason[sizeof(excuse->reason) - 1] = '\0';
		FOR_EACH (tool, agent->tools, excuse->tid ? MAX_TOOLS : 0)
			report_missed(tool, excuse->tid, excuse->reason);
	}
	if (count < MAX_EXCUSES)
		agent->each_thread.due_ns = 0;
}

void each_thread_report_missed(void)
{
	struct each_thread *each = &agent->each_thread;
	if (each->due_ns && sys_now_ns() >= each->due_ns)
		each->due_ns = 0;
	FOR_EACH (tool, agent->tools, each->tools ? MAX_TOOLS : 0) {
		if (tool->state != TOOL_RUNNING) {
			report_missed(tool, 0, "the tool was finished first");
			each->tools &= ~bit_of(tool);
		} else if (!each->due_ns) {
			report_missed(tool, 0,
				      "it was found too late, or no client was left to try");
		}
	}
	if (!each->tools)
		each->due_ns = 0;
	if (!each->due_ns)
		drop_roll(each);
}
