add_executable(wire wire.c)
target_link_libraries(wire PRIVATE proto)
set_target_properties(wire PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
