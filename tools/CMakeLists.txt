add_target_library(tool_events tools/events events/events.c)
add_target_library(tool_calls tools/calls calls/calls.c)
add_target_library(tool_gpu tools/gpu gpu/gpu.c)
