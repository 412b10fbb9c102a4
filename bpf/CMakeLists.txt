# The kernel programs, compiled once for every kernel: libbpf adapts them as it loads them.
find_program(BPF_COMPILER NAMES clang DOC "A clang that has the BPF target")
if(NOT BPF_COMPILER)
	message(FATAL_ERROR "the kernel programs need clang; install it, or set BPF_COMPILER")
endif()

set(flags -target bpf -mcpu=v3 -std=gnu11 -O2 -g -ffreestanding -Wall -Wextra -Wno-unused-parameter
	-Wno-missing-field-initializers -fdebug-prefix-map=${PROJECT_SOURCE_DIR}=.
	-I${PROJECT_SOURCE_DIR} -I${LATEATTACH_PORT}/bpf)
if(LATEATTACH_WERROR)
	list(APPEND flags -Werror)
endif()
# <linux/bpf.h> needs <asm/types.h>, which may be where only the host's compiler looks.
foreach(directory ${LIBBPF_INCLUDE_DIRS} ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES})
	list(APPEND flags -idirafter${directory})
endforeach()
list(JOIN flags "\n" lines)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/compile_flags.txt "${lines}\n") # For clang-tidy.

file(GLOB headers CONFIGURE_DEPENDS *.h ${LATEATTACH_PORT}/bpf/*.h)
foreach(guarded 0 1)
	set(object ${CMAKE_CURRENT_BINARY_DIR}/watch${guarded}.bpf.o)
	add_custom_command(OUTPUT ${object}
		DEPENDS watch.bpf.c ${headers} ${PROJECT_SOURCE_DIR}/libattach/core/layout.h
		COMMAND ${BPF_COMPILER} ${flags} -DGUARDED=${guarded}
			-c ${CMAKE_CURRENT_SOURCE_DIR}/watch.bpf.c -o ${object})
	list(APPEND objects ${object})
endforeach()
foreach(name registers calls)
	set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.bpf.o)
	add_custom_command(OUTPUT ${object} DEPENDS ${name}.bpf.c ${headers}
		COMMAND ${BPF_COMPILER} ${flags} -c ${CMAKE_CURRENT_SOURCE_DIR}/${name}.bpf.c -o ${object})
	list(APPEND objects ${object})
endforeach()

add_library(kernel_programs STATIC image.S ${objects})
set_source_files_properties(${objects} PROPERTIES HEADER_FILE_ONLY ON EXTERNAL_OBJECT OFF)
set_source_files_properties(image.S PROPERTIES
	OBJECT_DEPENDS "${objects}" COMPILE_OPTIONS -Wa,-I${CMAKE_CURRENT_BINARY_DIR})
set_target_properties(kernel_programs PROPERTIES LINKER_LANGUAGE C)
