file(GLOB cli_sources CONFIGURE_DEPENDS *.c)
add_executable(lateattach ${cli_sources})
target_link_libraries(lateattach PRIVATE service)
set_target_properties(lateattach PROPERTIES INSTALL_RPATH ${LATEATTACH_PROGRAM_RPATH})
# A path that CMake is to rewrite gets an empty entry, which has the loader search the working
# directory. Usually the build tree has the right shape, and nothing needs rewriting.
if(LATEATTACH_PROGRAM_RPATH STREQUAL "$ORIGIN/../lib")
	set_target_properties(lateattach PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
endif()
install(TARGETS lateattach RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
