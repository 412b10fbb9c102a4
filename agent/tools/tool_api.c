#include "agent/tools/tool_api.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "agent/agent.h"
#include "agent/base/thread_state.h"
#include "agent/gpu/work.h"
#include "agent/hooks/phase_hook.h"
#include "agent/loader/bindings.h"
#include "agent/loader/find.h"
#include "agent/loader/lock.h"
#include "agent/loader/redirect.h"
#include "agent/loader/stand_ins.h"
#include "agent/runtimes/following.h"
#include "agent/tools/dispatch.h"
#include "agent/unwind/backtrace.h"
#include "agent/wrap/operations.h"
#include "libattach/core/sys.h"
#include "proto/macros.h"

static int add_subscription(struct tool *tool, enum latt_event_kind kind,
			    struct subscription subscription)
{
	if (!tool_is_live(tool))
		return -ESHUTDOWN;
	if (tool->subscription_count == MAX_SUBSCRIPTIONS)
		return -ENOSPC;
	uint64_t bit = 1ULL << tool->subscription_count;
	tool->subscriptions[tool->subscription_count++] = subscription;
	if (kind == LATT_EVENT_LOADER_STATE || kind == LATT_EVENT_LIBRARY_FINI_END)
		tool->uses_loader = true; // See dispatch_announce().
	tool->subscribers[kind] |= bit;
	passing_update(tool);
	gpu_note_change();
	if (tool->state == TOOL_RUNNING && schema_is_birth(kind))
		dispatch_queue_replay(tool, bit);
	return 0;
}

static int subscribe_to_adapter(struct latt_tool *handle, enum latt_event_kind kind,
				struct subscription subscription)
{
	struct tool *tool;
	int result = loader_lock_for(handle, &tool);
	if (result)
		return result;
	agent_lock();
	result = add_subscription(tool, kind, subscription);
	agent_unlock();
	following_update();
	loader_unlock();
	return result;
}

static int subscribe(struct latt_tool *handle, enum latt_event_kind kind, latt_callback *callback,
		     void *context)
{
	const struct schema_event *schema = schema_find(kind);
	if (!schema || schema->clients_only || !callback)
		return -EINVAL;
	if (following_serves(kind))
		return subscribe_to_adapter(handle, kind,
					    (struct subscription){ callback, context });
	int result = kind == LATT_EVENT_LIBRARY_FINI_BEGIN || kind == LATT_EVENT_LIBRARY_FINI_END
			     ? stand_ins_follow_destructors()
			     : 0;
	if (result || !agent_lock_if_armed())
		return result ? result : -ESHUTDOWN;
	result = add_subscription(tool_of_handle(handle), kind,
				  (struct subscription){ callback, context });
	agent_unlock();
	return result;
}

static const char *event_group(enum latt_event_kind kind)
{
	const struct schema_event *schema = schema_find(kind);
	if (!schema)
		return NULL;
	return schema->group ? schema->group : "";
}

static int defer(struct latt_tool *handle, latt_deferred *function, void *context)
{
	if (!function)
		return -EINVAL;
	if (!agent_lock_if_armed())
		return -ESHUTDOWN;
	struct tool *tool = tool_of_handle(handle);
	int result = -ESHUTDOWN;
	if (tool_is_live(tool))
		result = dispatch_defer(tool, function, context) ? 0 : -ENOMEM;
	agent_unlock();
	return result;
}

static const char *option(struct latt_tool *handle, const char *key)
{
	struct tool *tool = tool_of_handle(handle);
	return tool ? options_get(&tool->options, key) : NULL;
}

static int send_event(struct latt_tool *handle, const struct latt_event *event)
{
	struct tool *tool = tool_of_handle(handle);
	return tool ? attachment_write(tool->attachment, tool_name(tool), event) : -ESHUTDOWN;
}

static int forward(struct latt_tool *handle, const struct latt_event *event)
{
	// The agent itself writes the stream's replay_end and lost.
	const struct schema_event *schema = schema_find(event->kind);
	if (!schema || !(event->id || schema->has_no_id))
		return -EINVAL;
	return send_event(handle, event);
}

static int emit(struct latt_tool *handle, const char *name, const struct latt_field *fields,
		size_t field_count)
{
	if (!name || field_count > LATT_MAX_FIELDS || (field_count && !fields))
		return -EINVAL;
	FOR_EACH (field, fields, field_count)
		if (!field->name || field->type < LATT_FIELD_INT || field->type > LATT_FIELD_REAL)
			return -EINVAL;
	return send_event(handle, &(struct latt_event){ .kind = LATT_EVENT_RECORD,
							.time_ns = sys_now_ns(),
							.record = { name, fields, field_count } });
}

__attribute__((format(printf, 2, 0))) static int vlog(struct latt_tool *handle, const char *format,
						      va_list arguments)
{
	char message[TOOL_MESSAGE_SIZE] = "";
	int saved_errno = errno;
	vsnprintf(message, sizeof(message), format, arguments);
	errno = saved_errno;
	if (agent_on_control_thread() && agent->init_message)
		memcpy(agent->init_message, message, sizeof(message));
	return send_event(handle, &(struct latt_event){ .kind = LATT_EVENT_LOG,
							.time_ns = sys_now_ns(),
							.log.message = message });
}

const struct latt_tool_api tool_api = {
	.size = sizeof(tool_api),
	.subscribe = subscribe,
	.defer = defer,
	.option = option,
	.forward = forward,
	.emit = emit,
	.vlog = vlog,
	.demangle = latt_demangle,
	.runtime_state = request_runtime_state,
	.runtime_when = request_runtime_when,
	.runtime_load = request_runtime_load,
	.runtime_initialise = request_runtime_initialise,
	.on_each_thread = each_thread_request,
	.phase = phase_hook_ask,
	.wrap = wraps_wrap,
	.hook = wraps_hook,
	.unwrap = wraps_unwrap,
	.on_operations = operations_subscribe,
	.thread_data = thread_state_data,
	.now_ns = thread_state_now_ns,
	.find_library = find_library,
	.find_symbol = find_symbol,
	.on_binding = bindings_subscribe,
	.rebind = bindings_rebind,
	.redirect = redirect_add,
	.stay_for_destructors = stand_ins_stay,
	.on_probe = probes_listen,
	.off_probe = probes_stop_listening,
	.backtrace = backtrace_take,
	.every = ticks_request,
	.gpu_follow = gpu_follow,
	.gpu_counter = gpu_counter,
	.api_tables = tool_tables_request,
	.event_group = event_group,
	.gpu_runtime = gpu_runtime_name,
};
