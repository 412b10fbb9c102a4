#include "agent/runtimes/spans.h"

#include "agent/agent.h"
#include "agent/base/thread_state.h"
#include "agent/hooks/hooks.h"
#include "agent/runtimes/names.h"

static _Atomic uint64_t first_ids[SCHEMA_KIND_LIMIT];

static void publish(enum latt_event_kind kind, const struct thread_state *thread,
		    const struct span *span, int64_t duration_ns)
{
	if (agent->passing.listeners[kind])
		passing_publish(
			&(struct latt_event){ kind, .id = span->id, .time_ns = span->start_ns,
					      .span = { name_text(span->name), thread->tid,
							(uint64_t)span->code, duration_ns } });
}

static void finish(struct thread_state *thread, struct span *span, int64_t duration_ns)
{
	struct span ended = *span;
	for (struct span *last = &thread->spans.open[--thread->spans.count]; span < last; span++)
		span[0] = span[1];
	publish(ended.kind, thread, &ended, duration_ns);
}

void span_begin(struct span span, enum latt_event_kind enter_kind)
{
	struct thread_state *thread = thread_state_get();
	if (!thread)
		return;
	if (thread->spans.count == MAX_OPEN_SPANS)
		finish(thread, thread->spans.open, LATT_UNKNOWN);
	span.name = span.name ? span.name : name_of_code(span.code);
	span.id = hooks_new_id();
	span.start_ns = thread_state_now_ns();
	thread->spans.open[thread->spans.count++] = span;
	if (enter_kind)
		publish(enter_kind, thread, &span, LATT_UNKNOWN);
}

struct span *span_find(enum latt_event_kind kind, uint64_t key)
{
	struct thread_state *thread = thread_state_peek();
	for (size_t i = thread ? thread->spans.count : 0; i--;) {
		struct span *span = &thread->spans.open[i];
		if (span->id < first_ids[kind])
			break;
		if (span->kind == kind && (key == SPAN_ANY_KEY || span->key == key))
			return span;
	}
	return NULL;
}

void span_end(enum latt_event_kind kind, uint64_t key, bool seen)
{
	struct span *span = span_find(kind, key);
	if (span)
		finish(thread_state_peek(), span,
		       seen ? thread_state_now_ns() - span->start_ns : LATT_UNKNOWN);
}

void spans_forget(enum latt_event_kind kind)
{
	first_ids[kind] = hooks_new_id();
}
