// Recognising PerfStubs.
#include "libattach/core/runtime.h"

static void describe_perfstubs(const struct runtime_image *image, struct runtime_facts *ret)
{
	ret->state_at = runtime_variable(image, "perfstubs_initialized");
}

// It has looked for a tool, and found one or none; or it has ended.
static enum latt_runtime_state state_of_perfstubs(const struct runtime_image *image,
						  const struct runtime_facts *facts)
{
	return RUNTIME_PICK_STATE(image, facts, LATT_RUNTIME_LOADED, LATT_RUNTIME_INITIALISED,
				  LATT_RUNTIME_INITIALISED, LATT_RUNTIME_FINALISED);
}

static const struct runtime_row rows[] = {
	{ "perfstubs", "perfstubs", "ps_initialize_", NULL, describe_perfstubs,
	  state_of_perfstubs },
	{ 0 },
};
RUNTIME_ROWS(rows);
