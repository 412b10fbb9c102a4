file(GLOB service_sources CONFIGURE_DEPENDS service/*.c)
add_library(service STATIC ${service_sources})
target_link_libraries(service PUBLIC liblateattach proto_json)

file(GLOB daemon_sources CONFIGURE_DEPENDS *.c */*.c)
list(FILTER daemon_sources EXCLUDE REGEX "/daemon/service/[^/]*$")
add_executable(lateattachd ${daemon_sources} ../libattach/base/array.c ../libattach/base/file.c)
target_link_libraries(lateattachd PRIVATE service PkgConfig::SYSTEMD pthread)
install_program(lateattachd)
