file(GLOB profile_sources CONFIGURE_DEPENDS *.c)
add_library(profile STATIC ${profile_sources})
target_link_libraries(profile PUBLIC proto PkgConfig::ZLIB pthread)
# The engine uses no part that needs JSON, so it is for the others to link that.
target_include_directories(profile SYSTEM PRIVATE ${JSON_C_INCLUDE_DIRS})
