#include "agent/runtimes/adapter.h"

// It is never initialised for a tool: it takes no lock, and expects the program's main thread.
static const struct runtime_adapter perfstubs = {
	.name = "perfstubs",
	.init_calls = "ps_initialize_",
};
RUNTIME_ADAPTER(perfstubs);
