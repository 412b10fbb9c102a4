# How the two kinds of code are compiled: outside the target, and inside it.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_library(warnings INTERFACE)
target_compile_options(warnings INTERFACE
	$<$<COMPILE_LANGUAGE:C>:-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes
		-Wmissing-prototypes -Wno-unused-parameter -Wno-missing-field-initializers>
	$<$<BOOL:${LATEATTACH_WERROR}>:-Werror>)

add_library(private_headers INTERFACE)
target_link_libraries(private_headers INTERFACE warnings)
target_compile_definitions(private_headers INTERFACE
	_GNU_SOURCE LATEATTACH_VERSION="${PROJECT_VERSION}")
target_include_directories(private_headers INTERFACE
	${PROJECT_SOURCE_DIR}
	${PROJECT_SOURCE_DIR}/proto/include
	${PROJECT_SOURCE_DIR}/demangle/include
	${LATEATTACH_PORT}/core)

add_library(outside_target INTERFACE)
target_link_libraries(outside_target INTERFACE private_headers)
target_include_directories(outside_target INTERFACE
	${PROJECT_SOURCE_DIR}/libattach/include
	${LATEATTACH_PORT}/engine)
target_compile_options(outside_target INTERFACE -fstack-protector-strong)
if(LATEATTACH_SANITIZE)
	set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
	target_compile_options(outside_target INTERFACE ${sanitizers})
	target_link_options(outside_target INTERFACE ${sanitizers})
endif()
if(LATEATTACH_FUZZ)
	target_compile_options(outside_target INTERFACE -fsanitize=fuzzer-no-link)
endif()

# Fortified calls would import symbols newer than glibc 2.17. Lazy binding would enter the loader
# from a hook.
add_library(inside_target INTERFACE)
target_link_libraries(inside_target INTERFACE warnings)
target_include_directories(inside_target INTERFACE
	${PROJECT_SOURCE_DIR}/proto/include
	${PROJECT_SOURCE_DIR}/demangle/include
	${PROJECT_SOURCE_DIR}/agent/include)
target_compile_options(inside_target INTERFACE -U_FORTIFY_SOURCE -fno-stack-protector)
target_link_options(inside_target INTERFACE
	-Wl,-z,now -Wl,-z,relro -Wl,-z,defs -Wl,-z,noexecstack)

# The compiler must not turn the loops in our own memcpy into calls to memcpy.
add_library(freestanding INTERFACE)
target_link_libraries(freestanding INTERFACE inside_target private_headers)
target_compile_options(freestanding INTERFACE
	$<$<COMPILE_LANGUAGE:C>:-fno-builtin>)

# A library that goes into targets. `name` is its path in our private directory, less ".so".
function(add_target_library target name)
	add_library(${target} MODULE ${ARGN})
	target_link_libraries(${target} PRIVATE inside_target)
	target_link_options(${target} PRIVATE -Wl,--build-id)
	get_filename_component(directory lateattach/${name} DIRECTORY)
	get_filename_component(stem ${name} NAME)
	set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${stem}
		LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${directory})
	install(TARGETS ${target} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/${directory})
endfunction()

# A program that finds liblateattach from where it lies.
function(install_program target)
	set_target_properties(${target} PROPERTIES INSTALL_RPATH ${LATEATTACH_PROGRAM_RPATH})
	# A path that CMake is to rewrite gets an empty entry, which has the loader search the working
	# directory. Usually the build tree has the right shape, and nothing needs rewriting.
	if(LATEATTACH_PROGRAM_RPATH STREQUAL "$ORIGIN/../lib")
		set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
	endif()
	install(TARGETS ${target} RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
endfunction()
