// What the agent publishes, so that any engine can find and understand it by reading alone.
#pragma once

#include "proto/mailbox.h"

#define AGENT_FILE_STEM "lateattach-agent"
#define AGENT_DESCRIPTOR_SYMBOL "latt_agent_descriptor"
#define AGENT_ENTRY_SYMBOL "latt_agent_main"
#define AGENT_MAGIC 0x746e65676174616cULL // "latagent"
#define TOOL_ENTRY_SYMBOL "latt_tool_init"
#define HSA_TOOL_ENTRY_SYMBOL "OnLoad" // That of a library for HSA_TOOLS_LIB.
#define OMPT_TOOL_ENTRY_SYMBOL "ompt_start_tool"

#define MAX_TOOLS 32
#define TOOL_NAME_SIZE 64
#define TOOL_OPTIONS_SIZE 1024

struct published_tool {
	char name[TOOL_NAME_SIZE];
	uint32_t instance; // 0 if the place is free; else it differs from every earlier one.
	uint32_t kept;
};

// A forked child sees this as zeros: no thread, no tools.
struct agent_state {
	struct published_tool tools[MAX_TOOLS];
	struct mailbox mailbox;
};

struct agent_descriptor {
	uint64_t magic;
	uint64_t protocol_version;
	_Atomic uint64_t state; // The address of a struct agent_state; 0 before the first run.
};
