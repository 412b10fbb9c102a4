file(GLOB service_sources CONFIGURE_DEPENDS service/*.c)
add_library(service STATIC ${service_sources})
target_link_libraries(service PUBLIC liblateattach proto_json)
