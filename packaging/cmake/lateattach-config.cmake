# find_package(lateattach) gives three targets:
#   lateattach::lateattach  liblateattach, for a program that looks into others
#   lateattach::demangle    the demangler, which needs nothing else
#   lateattach::tool        the headers for a tool, which links to nothing of ours
include(${CMAKE_CURRENT_LIST_DIR}/lateattach-targets.cmake)
