cmake_minimum_required(VERSION 3.16)
project(lateattach VERSION 0.1.0 LANGUAGES C ASM
	DESCRIPTION "Attach tools to a running process, and replay what they missed")

option(LATEATTACH_WERROR "Treat warnings as errors" OFF)
option(LATEATTACH_SANITIZE "Build the code that runs outside the target with ASan and UBSan" OFF)
option(LATEATTACH_TESTS "Build the tests" OFF)
option(LATEATTACH_FUZZ "With the two above and clang: link the fuzzers to libFuzzer" OFF)

if(NOT CMAKE_BUILD_TYPE)
	set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

set(LATEATTACH_ARCH ${CMAKE_SYSTEM_PROCESSOR})
if(NOT EXISTS ${PROJECT_SOURCE_DIR}/libattach/arch/${LATEATTACH_ARCH})
	message(FATAL_ERROR "lateattach has no port to ${LATEATTACH_ARCH}; it runs on x86_64")
endif()

include(GNUInstallDirs)
include(cmake/flags.cmake)

find_package(PkgConfig REQUIRED)
pkg_check_modules(ELFUTILS REQUIRED IMPORTED_TARGET libdw>=0.188 libelf zlib)
pkg_check_modules(LIBBPF REQUIRED libbpf>=1.0)
pkg_check_modules(LIBEDIT REQUIRED libedit)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd>=247)
pkg_check_modules(JSON_C REQUIRED IMPORTED_TARGET json-c)

# The build tree has the shape of an install prefix, so one way of finding our files serves both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(LATEATTACH_PROGRAM_RPATH "$ORIGIN/${bin_to_lib}")

add_subdirectory(proto)
add_subdirectory(demangle)
add_subdirectory(bpf)
add_subdirectory(libattach)
add_subdirectory(agent)
add_subdirectory(tools)
add_subdirectory(daemon)
add_subdirectory(cli)
add_subdirectory(packaging)
if(LATEATTACH_TESTS)
	enable_testing()
	add_subdirectory(tests/unit)
	add_subdirectory(tests/fuzz)
endif()
