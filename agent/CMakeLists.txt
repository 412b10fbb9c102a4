file(GLOB agent_sources CONFIGURE_DEPENDS *.c */*.c runtimes/*/*.c ${LATEATTACH_PORT}/agent/*.[cS]
	../libattach/core/*.c ../runtimes/*/*.c)
add_target_library(agent lateattach-agent ${agent_sources}
	../proto/channel.c ../proto/record.c ../proto/schema.c ${demangle_sources})
target_link_libraries(agent PRIVATE freestanding cupti_headers)
target_include_directories(agent PRIVATE ${LATEATTACH_PORT}/agent)
target_compile_definitions(agent PRIVATE LATT_TOOL_AGENT)
# Tables of stubs would have a line for each instruction, and cost whoever meets one megabytes.
file(GLOB agent_assembly ${LATEATTACH_PORT}/agent/*.S)
set_source_files_properties(${agent_assembly} PROPERTIES COMPILE_OPTIONS -g0)

install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
