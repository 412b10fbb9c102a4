#include "agent/runtimes/following.h"

#include "agent/agent.h"
#include "agent/runtimes/names.h"
#include "agent/runtimes/spans.h"
#include "agent/wrap/dl_calls.h"
#include "proto/macros.h"

static uint32_t bit_of(const struct runtime_adapter *adapter)
{
	FOR_EACH_ADAPTER (each)
		if (*each == adapter)
			return 1U << (each - __start_runtime_adapters);
	return 0;
}

bool following_serves(enum latt_event_kind kind)
{
	FOR_EACH_ADAPTER (each)
		FOR_EACH (own, (*each)->kinds, ARRAY_SIZE((*each)->kinds))
			if (*own == kind)
				return true;
	return false;
}

bool following_is_on(const struct runtime_adapter *adapter)
{
	return agent->runtimes.followed & bit_of(adapter);
}

static bool is_wanted(const struct runtime_adapter *adapter)
{
	FOR_EACH (tool, agent->tools, MAX_TOOLS)
		FOR_EACH (kind, adapter->kinds, ARRAY_SIZE(adapter->kinds))
			if (tool_is_live(tool) && tool->subscribers[*kind])
				return true;
	return false;
}

static void toggle(const struct runtime_adapter *adapter)
{
	agent_lock();
	agent->runtimes.followed ^= bit_of(adapter);
	if (adapter->follow)
		adapter->follow(following_is_on(adapter));
	agent_unlock();
}

static void begin(const struct runtime_adapter *adapter)
{
	names_forget_code(); // A parent's.
	FOR_EACH (kind, adapter->kinds, ARRAY_SIZE(adapter->kinds))
		spans_forget(*kind);
	if (adapter->prepare)
		adapter->prepare();
	dl_calls_follow();
	for (struct wrap *wrap = adapter->wraps; wrap->functions; wrap++) {
		wrap->context = (void *)adapter;
		wraps_add_own(wrap);
	}
	toggle(adapter);
}

static void end(const struct runtime_adapter *adapter)
{
	toggle(adapter);
	wraps_remove_own_of(adapter);
}

void following_update(void)
{
	FOR_EACH_ADAPTER (each) {
		bool wanted = is_wanted(*each);
		if (wanted != following_is_on(*each))
			(wanted ? begin : end)(*each);
	}
}
