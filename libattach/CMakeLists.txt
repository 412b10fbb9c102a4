# Code that is linked as one flat block, which the engine embeds with `image` and writes into targets.
function(add_flat_block name script image)
	add_executable(${name} ${LATEATTACH_PORT}/engine/${name}_entry.S core/freestanding.c core/sys.c
		${ARGN})
	target_link_libraries(${name} PRIVATE freestanding)
	target_compile_options(${name} PRIVATE -O2 -ffunction-sections -fno-asynchronous-unwind-tables)
	set(script ${CMAKE_CURRENT_SOURCE_DIR}/${script})
	target_link_options(${name} PRIVATE -nostdlib -static -no-pie
		-Wl,--gc-sections,--build-id=none -T ${script})
	set_target_properties(${name} PROPERTIES
		LINK_DEPENDS ${script} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
	add_custom_command(OUTPUT ${name}.bin DEPENDS ${name}
		COMMAND ${CMAKE_OBJCOPY} -O binary -j .text $<TARGET_FILE:${name}> ${name}.bin)
	set_source_files_properties(${image} PROPERTIES
		OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/${name}.bin
		COMPILE_OPTIONS -Wa,-I${CMAKE_CURRENT_BINARY_DIR})
endfunction()

add_flat_block(stub inject/stub/stub.ld inject/stub_image.S
	inject/stub/helper.c core/courier.c core/loader_guard.c)
add_flat_block(gate launch/stub/gate.ld launch/gate_image.S launch/stub/gate.c)

# What the programs share with the engine. Each gets a copy, so nothing here may make an error object.
set(base_sources base/array.c base/clock.c base/cpus.c base/crew.c base/file.c base/perf.c
	base/pool.c base/proc_entry.c base/task_stat.c base/thread.c core/role.c)
add_library(base STATIC ${base_sources})
target_link_libraries(base PUBLIC proto pthread)

# For its fuzzer.
add_library(expression_parser STATIC EXCLUDE_FROM_ALL print/expression.c print/scanner.c base/error.c)
target_link_libraries(expression_parser PUBLIC base)

# Unit tests link the engine's objects, and so reach what the library hides.
file(GLOB engine_sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS
	*/*.c ${LATEATTACH_PORT}/engine/*.c ../runtimes/*/rows.c)
list(FILTER engine_sources EXCLUDE REGEX "^core/")
list(REMOVE_ITEM engine_sources ${base_sources})
add_library(engine OBJECT ${engine_sources} inject/stub_image.S launch/gate_image.S
	core/announcer.c core/bridge.c core/elf_image.c core/link_map.c core/merge.c core/reader.c
	core/registry.c core/relocations.c core/rocm.c core/rocr_objects.c core/runtime.c core/sdt.c
	core/thread_list.c core/tls.c)
target_link_libraries(engine PUBLIC base kernel_programs PkgConfig::ELFUTILS thread_db pthread
	${CMAKE_DL_LIBS} demangle profile)
target_include_directories(engine PRIVATE ${LIBBPF_INCLUDE_DIRS}) # It is loaded on demand.

add_library(liblateattach SHARED)
target_link_libraries(liblateattach PRIVATE engine)
set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/liblateattach.map)
target_link_options(liblateattach PRIVATE -Wl,--version-script=${version_script} -Wl,--as-needed)
set_target_properties(liblateattach PROPERTIES OUTPUT_NAME lateattach EXPORT_NAME lateattach
	VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${version_script})

install(TARGETS liblateattach EXPORT lateattach-targets LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}
	INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
