file(GLOB profile_sources CONFIGURE_DEPENDS *.c)
file(GLOB page_parts page/page.*)
add_library(profile STATIC ${profile_sources} page_parts.S)
set_source_files_properties(page_parts.S PROPERTIES
	OBJECT_DEPENDS "${page_parts}" COMPILE_OPTIONS -Wa,-I${CMAKE_CURRENT_SOURCE_DIR}/page)
target_link_libraries(profile PUBLIC proto PkgConfig::ZLIB pthread)
# The engine uses no part that needs JSON, so it is for the others to link that.
target_include_directories(profile SYSTEM PRIVATE ${JSON_C_INCLUDE_DIRS})
