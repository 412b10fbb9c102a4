#include "agent/hooks/loader_hook.h"

#include <link.h>

#include "agent/agent.h"
#include "agent/loader/libraries.h"
#include "agent/patch/code_patch.h"
#include "agent/tools/dispatch.h"
#include "agent/unwind/rules.h"
#include "libattach/core/sys.h"

static struct code_patch loader_patch;

void on_loader_event(void)
{
	static const char *const names[] = {
		[RT_CONSISTENT] = "consistent", [RT_ADD] = "add", [RT_DELETE] = "delete"
	};
	if (!agent->armed)
		return;
	int state = link_map_state(&own_memory, &agent->setup.layout);
	if (state == RT_CONSISTENT)
		libraries_merge(sys_now_ns());
	if (state >= RT_CONSISTENT && state <= RT_DELETE)
		dispatch_announce(&(struct latt_event){ .kind = LATT_EVENT_LOADER_STATE,
							.loader_state.state = names[state] });
	if (state == RT_DELETE)
		rules_begin_unloading();
}

int loader_hook_install(void)
{
	return code_patch_apply(&loader_patch, (void *)agent->setup.layout.r_brk,
				arch_loader_event_entry);
}

void loader_hook_remove(void)
{
	code_patch_revert(&loader_patch);
}
