file(GLOB cli_sources CONFIGURE_DEPENDS *.c shell/*.c trace/*.c)
add_executable(lateattach ${cli_sources} ../libattach/base/array.c ../libattach/base/file.c)
target_link_libraries(lateattach PRIVATE service)
target_include_directories(lateattach PRIVATE ${LIBEDIT_INCLUDE_DIRS}) # It is loaded on demand.
install_program(lateattach)
