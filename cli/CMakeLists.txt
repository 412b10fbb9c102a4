# A library, from which a fuzzer takes just the parts that it needs.
file(GLOB cli_sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.c */*.c)
list(REMOVE_ITEM cli_sources main.c)
add_library(cli STATIC ${cli_sources})
target_link_libraries(cli PUBLIC base profile proto_json)
target_include_directories(cli PRIVATE ${LIBEDIT_INCLUDE_DIRS}) # It is loaded on demand.

add_executable(lateattach main.c)
target_link_libraries(lateattach PRIVATE cli service)
install_program(lateattach)
