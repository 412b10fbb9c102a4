file(GLOB agent_sources CONFIGURE_DEPENDS *.c gpu/*.c loader/*.c probes/*.c unwind/*.c wrap/*.c
	arch/${LATEATTACH_ARCH}/*.[cS] ../libattach/core/*.c)
file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS runtimes/*.c)
add_target_library(agent lateattach-agent ${agent_sources} ${runtime_sources}
	../proto/channel.c ../proto/record.c ../proto/schema.c ${demangle_sources})
target_link_libraries(agent PRIVATE freestanding cupti_headers)
target_include_directories(agent PRIVATE arch/${LATEATTACH_ARCH})
target_compile_definitions(agent PRIVATE LATT_TOOL_AGENT)

install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
