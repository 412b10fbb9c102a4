# Nothing refers to a method by name, so from an archive the linker would take none.
file(GLOB_RECURSE service_sources CONFIGURE_DEPENDS service/*.c)
add_library(service OBJECT ${service_sources})
target_link_libraries(service PUBLIC liblateattach profile proto_json demangle)

# The part of the rules that needs neither the hub nor the engine, for tests and fuzzers to link.
set(rule_text_sources rules/lines.c rules/match.c rules/parse.c rules/rule.c)
add_library(rule_text STATIC ${rule_text_sources})
target_link_libraries(rule_text PUBLIC base)

file(GLOB daemon_sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.c */*.c)
list(FILTER daemon_sources EXCLUDE REGEX "^service/")
list(REMOVE_ITEM daemon_sources ${rule_text_sources})
add_executable(lateattachd ${daemon_sources})
target_link_libraries(lateattachd PRIVATE service rule_text PkgConfig::SYSTEMD pthread)
install_program(lateattachd)
