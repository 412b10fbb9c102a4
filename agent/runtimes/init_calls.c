#include "agent/runtimes/init_calls.h"

#include "agent/agent.h"
#include "agent/loader/libraries.h"
#include "agent/wrap/dl_calls.h"

static void before_call(struct latt_tool *none, struct latt_call *call, void *context)
{
	struct runtime *runtime = context;
	runtime->open_calls++;
}

// Most such calls change nothing, and those take no lock.
static void look_for_change(struct runtime *runtime)
{
	const struct runtime_row *row = runtime->row;
	if (!row)
		return;
	if (row->reads_other_libraries ||
	    runtime_read_state(row, &runtime->image, &runtime->facts) != runtime->state)
		runtime_check(runtime);
	else
		requests_await_due(); // Another thread may have seen the change first.
}

static void after_call(struct latt_tool *none, struct latt_call *call, void *context)
{
	struct runtime *runtime = context;
	if (call->returned)
		look_for_change(runtime);
	runtime->open_calls--;
}

static void add(struct runtime *runtime, struct wrap *wrap, const char *functions)
{
	const struct library *library = library_of(runtime->image.entry.address);
	if (!functions || !library)
		return;
	*wrap = (struct wrap){ functions, .action = { .enter = before_call, .leave = after_call },
			       .context = runtime, .start = library->object->start,
			       .end = library->object->end };
	dl_calls_follow();
	wraps_add_own(wrap);
}

static void take_out(struct wrap *wrap)
{
	if (wrap->functions)
		wraps_remove_own(wrap);
	wrap->functions = NULL;
}

// One that can end may begin again at once, so its hooks stay.
static bool needs_hooks(const struct runtime *runtime)
{
	return runtime->row && runtime->described && runtime->state != LATT_RUNTIME_UNKNOWN &&
	       (runtime->state != LATT_RUNTIME_INITIALISED || runtime->adapter->fini_calls);
}

void init_calls_update(struct runtime *runtime)
{
	if (needs_hooks(runtime) == runtime->hooked)
		return;
	runtime->hooked = !runtime->hooked;
	if (runtime->hooked) {
		runtime->open_calls = 0; // Earlier hooks may have gone in the middle of one.
		add(runtime, &runtime->init_wrap, runtime->adapter->init_calls);
		add(runtime, &runtime->fini_wrap, runtime->adapter->fini_calls);
	} else {
		take_out(&runtime->init_wrap);
		take_out(&runtime->fini_wrap);
	}
}
