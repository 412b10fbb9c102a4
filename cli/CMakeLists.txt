file(GLOB cli_sources CONFIGURE_DEPENDS *.c)
add_executable(lateattach ${cli_sources})
target_link_libraries(lateattach PRIVATE service)
install_program(lateattach)
