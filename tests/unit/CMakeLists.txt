pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# The parts of the agent that work without a target, built like the tests themselves.
set(agent_parts agent/base/arena.c agent/patch/code_patch.c agent/base/quick_clock.c agent/tools/options.c agent/base/pattern.c
	agent/patch/slot_patch.c libattach/core/loader_guard.c libattach/core/sys.c)
list(TRANSFORM agent_parts PREPEND ${PROJECT_SOURCE_DIR}/)
add_library(agent_parts STATIC ${agent_parts} ${LATEATTACH_PORT}/agent/jump.c
	${LATEATTACH_PORT}/agent/heads.S)
target_link_libraries(agent_parts PUBLIC proto)
target_include_directories(agent_parts PUBLIC ${LATEATTACH_PORT}/agent)

file(GLOB tests CONFIGURE_DEPENDS test_*.c)
foreach(source ${tests})
	get_filename_component(name ${source} NAME_WE)
	add_executable(${name} ${source})
	target_link_libraries(${name} PRIVATE engine agent_parts proto_json rule_text
		PkgConfig::CMOCKA)
	set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
	add_test(NAME ${name} COMMAND ${name})
	set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 120)
endforeach()
target_link_options(test_loader_guard PRIVATE LINKER:--wrap=sys_now_ns)
