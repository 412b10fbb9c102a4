# It calls nothing, not even libc, so the same sources serve inside targets and outside.
file(GLOB_RECURSE demangle_sources CONFIGURE_DEPENDS *.c)
set(demangle_sources ${demangle_sources} PARENT_SCOPE)

# For our own programs, each of which has a hidden copy, so that none starts more slowly.
add_library(demangle STATIC ${demangle_sources})
target_link_libraries(demangle PUBLIC outside_target)
target_compile_definitions(demangle PRIVATE $<$<BOOL:${LATEATTACH_SANITIZE}>:DEMANGLE_SANITIZED>)

add_library(libdemangle SHARED ${demangle_sources})
target_link_libraries(libdemangle PRIVATE freestanding)
target_compile_definitions(libdemangle PRIVATE DEMANGLE_SHARED)
set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/libdemangle.map)
target_link_options(libdemangle PRIVATE -Wl,--version-script=${version_script})
set_target_properties(libdemangle PROPERTIES OUTPUT_NAME lateattach-demangle EXPORT_NAME demangle
	VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${version_script})

install(TARGETS libdemangle EXPORT lateattach-targets LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}
	INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
