add_library(proto STATIC channel.c channel_reader.c hosts.c ranges.c record.c schema.c text.c)
target_link_libraries(proto PUBLIC outside_target)

add_library(proto_json STATIC json.c json_event.c json_writer.c varlink.c)
target_link_libraries(proto_json PUBLIC proto PkgConfig::JSON_C)

install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
