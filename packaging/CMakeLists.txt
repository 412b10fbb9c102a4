# What is installed beside the programs. All of it follows `cmake --install --prefix`.

file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(name lateattach lateattach-demangle lateattach-tool)
	configure_file(pkgconfig/${name}.pc.in ${name}.pc @ONLY)
	install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc
		DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

include(CMakePackageConfigHelpers)
set(cmake_directory ${CMAKE_INSTALL_LIBDIR}/cmake/lateattach)
add_library(tool INTERFACE)
install(TARGETS tool EXPORT lateattach-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT lateattach-targets NAMESPACE lateattach:: DESTINATION ${cmake_directory})
write_basic_package_version_file(lateattach-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/lateattach-config.cmake
	${CMAKE_CURRENT_BINARY_DIR}/lateattach-config-version.cmake DESTINATION ${cmake_directory})

file(GLOB pages CONFIGURE_DEPENDS man/*.[1-8])
foreach(page ${pages})
	string(REGEX MATCH ".$" section ${page})
	install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endforeach()
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/examples DESTINATION ${CMAKE_INSTALL_DOCDIR}
	USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)

set(LATEATTACH_ZSH_DIRECTORY zsh/site-functions CACHE STRING "Where under share/ zsh's completion goes")
foreach(name lateattach lateattachd)
	install(FILES completion/lateattach.bash RENAME ${name}
		DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endforeach()
install(FILES completion/lateattach.zsh RENAME _lateattach
	DESTINATION ${CMAKE_INSTALL_DATADIR}/${LATEATTACH_ZSH_DIRECTORY})

# A unit names the daemon by its whole path, so it is filled in once the prefix is certain.
install(CODE "set(units \"${CMAKE_CURRENT_SOURCE_DIR}/systemd\")
	set(bindir \"${CMAKE_INSTALL_BINDIR}\")")
install(SCRIPT systemd/install.cmake)

# The daemon looks here whatever the prefix, but only the system's own install may write here.
if(CMAKE_INSTALL_PREFIX STREQUAL /usr)
	install(DIRECTORY DESTINATION /etc/lateattach/rules.d)
endif()

include(cpack.cmake)
