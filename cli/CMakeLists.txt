# A library, so that tests and fuzzers can link it.
file(GLOB merge_sources CONFIGURE_DEPENDS merge/*.c)
set(merge_sources ${merge_sources} ${CMAKE_CURRENT_SOURCE_DIR}/message.c
	${CMAKE_CURRENT_SOURCE_DIR}/view_compared.c ${CMAKE_CURRENT_SOURCE_DIR}/view_merged.c)
add_library(merging STATIC ${merge_sources} ../libattach/base/array.c ../libattach/core/role.c)
target_link_libraries(merging PUBLIC profile proto_json)

file(GLOB cli_sources CONFIGURE_DEPENDS *.c labels/*.c many/*.c nodes/*.c shell/*.c trace/*.c)
list(REMOVE_ITEM cli_sources ${merge_sources})
add_executable(lateattach ${cli_sources} ../libattach/base/array.c ../libattach/base/crew.c
	../libattach/base/file.c ../libattach/select/hosts.c)
target_link_libraries(lateattach PRIVATE merging service pthread)
target_include_directories(lateattach PRIVATE ${LIBEDIT_INCLUDE_DIRS}) # It is loaded on demand.
install_program(lateattach)
