add_target_library(tool_events tools/events events/events.c)
