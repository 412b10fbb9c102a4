# find_package(lateattach) gives two targets:
#   lateattach::lateattach  liblateattach, for a program that looks into others
#   lateattach::tool        the headers for a tool, which links to nothing of ours
include(${CMAKE_CURRENT_LIST_DIR}/lateattach-targets.cmake)
