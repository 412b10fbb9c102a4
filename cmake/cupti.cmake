# CUPTI's headers, if they are there. Its library is found only at run time, in the target.
# LATEATTACH_CUDA in the environment names a toolkit that is preferred.

option(LATEATTACH_CUPTI "Follow CUDA, if CUPTI's headers are found" ON)

set(cuda_roots $ENV{LATEATTACH_CUDA} $ENV{CUDA_HOME} /usr/local/cuda /opt/cuda)
set(cuda_suffixes include extras/CUPTI/include targets/${LATEATTACH_ARCH}-linux/include)
find_path(CUPTI_INCLUDE_DIR cupti_activity.h HINTS ${cuda_roots} PATH_SUFFIXES ${cuda_suffixes})
find_path(CUDA_INCLUDE_DIR cuda.h HINTS ${cuda_roots} PATH_SUFFIXES ${cuda_suffixes})

add_library(cupti_headers INTERFACE)
set(cupti_includes "")
if(LATEATTACH_CUPTI AND CUPTI_INCLUDE_DIR AND CUDA_INCLUDE_DIR)
	file(STRINGS ${CUPTI_INCLUDE_DIR}/cupti_activity.h has_records REGEX "CUpti_ActivityKernel(9|1[0-9])")
	if(has_records)
		set(cupti_includes ${CUPTI_INCLUDE_DIR} ${CUDA_INCLUDE_DIR})
	endif()
endif()
if(cupti_includes)
	message(STATUS "CUDA is followed through CUPTI: ${CUPTI_INCLUDE_DIR}")
	target_include_directories(cupti_headers SYSTEM INTERFACE ${cupti_includes})
	target_compile_definitions(cupti_headers INTERFACE LATEATTACH_CUPTI)
else()
	message(STATUS "CUDA is left out. It needs the headers of CUPTI 12 or later: "
		"set LATEATTACH_CUDA to a toolkit's directory")
endif()
# For the tests, and for ./dev.
list(JOIN cupti_includes "\n" lines)
file(WRITE ${PROJECT_BINARY_DIR}/cupti-includes "${lines}")
