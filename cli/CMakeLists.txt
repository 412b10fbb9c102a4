# Nothing refers to a verb by name, so from an archive the linker would take none.
file(GLOB cli_sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.c */*.c)
list(REMOVE_ITEM cli_sources main.c)
add_library(cli_objects OBJECT ${cli_sources})
target_link_libraries(cli_objects PUBLIC base profile proto_json)
target_include_directories(cli_objects PRIVATE ${LIBEDIT_INCLUDE_DIRS}) # It is loaded on demand.

add_executable(lateattach main.c)
target_link_libraries(lateattach PRIVATE cli_objects service)
install_program(lateattach)

# From this, a fuzzer takes just the parts that it needs.
add_library(cli STATIC EXCLUDE_FROM_ALL)
target_link_libraries(cli PUBLIC cli_objects)
