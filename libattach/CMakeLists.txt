# The helper, linked as one flat block that the engine embeds and writes into targets.
add_executable(stub arch/${LATEATTACH_ARCH}/stub_entry.S inject/stub/helper.c
	core/courier.c core/freestanding.c core/loader_guard.c core/sys.c)
target_link_libraries(stub PRIVATE freestanding)
target_compile_options(stub PRIVATE -O2 -ffunction-sections -fno-asynchronous-unwind-tables)
set(stub_script ${CMAKE_CURRENT_SOURCE_DIR}/inject/stub/stub.ld)
target_link_options(stub PRIVATE -nostdlib -static -no-pie -Wl,--gc-sections,--build-id=none
	-T ${stub_script})
set_target_properties(stub PROPERTIES
	LINK_DEPENDS ${stub_script} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_custom_command(OUTPUT stub.bin DEPENDS stub
	COMMAND ${CMAKE_OBJCOPY} -O binary -j .text $<TARGET_FILE:stub> stub.bin)
set_source_files_properties(inject/stub_image.S PROPERTIES
	OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/stub.bin
	COMPILE_OPTIONS -Wa,-I${CMAKE_CURRENT_BINARY_DIR})

# Unit tests link the engine's objects, and so reach what the library hides.
file(GLOB engine_sources CONFIGURE_DEPENDS */*.c arch/${LATEATTACH_ARCH}/*.c)
list(FILTER engine_sources EXCLUDE REGEX "/libattach/core/[^/]*$")
add_library(engine OBJECT ${engine_sources} inject/stub_image.S core/bridge.c core/elf_image.c
	core/link_map.c core/merge.c core/reader.c core/registry.c core/relocations.c core/role.c
	core/runtime.c core/runtime_table.c core/sdt.c core/thread_list.c core/tls.c)
target_link_libraries(engine PUBLIC proto kernel_programs PkgConfig::ELFUTILS thread_db pthread
	${CMAKE_DL_LIBS})
target_link_libraries(engine PUBLIC demangle)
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
