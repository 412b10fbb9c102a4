# The DEB and the RPM. `./dev package` makes them from a build whose prefix is /usr.

set(CPACK_PACKAGE_CONTACT "The lateattach authors" CACHE STRING "The packages' maintainer")
set(CPACK_PACKAGE_VENDOR ${CPACK_PACKAGE_CONTACT})
set(CPACK_PACKAGE_DESCRIPTION
"lateattach shows the libraries, threads and TLS of a running, unprepared
process, loads tools into it, and replays to them what they missed. This
package has the command line, the daemon, the C library and the headers.")
set(CPACK_GENERATOR DEB RPM)
set(CPACK_SET_DESTDIR ON) # So that the units see the true prefix.
set(CPACK_PACKAGE_RELOCATABLE OFF)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)

# Both formats find our other dependencies themselves, but we load libbpf with dlopen.
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libbpf1, init-system-helpers")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libdebuginfod1, libdeflate0, libedit2")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY >=)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/deb/*)

set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_LICENSE Apache-2.0)
set(CPACK_RPM_PACKAGE_GROUP Development/Debuggers)
set(CPACK_RPM_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
set(CPACK_RPM_PACKAGE_REQUIRES "libbpf.so.1()(64bit)")
set(CPACK_RPM_POST_INSTALL_SCRIPT_FILE ${CMAKE_CURRENT_LIST_DIR}/rpm/post)
set(CPACK_RPM_PRE_UNINSTALL_SCRIPT_FILE ${CMAKE_CURRENT_LIST_DIR}/rpm/preun)
set(CPACK_RPM_POST_UNINSTALL_SCRIPT_FILE ${CMAKE_CURRENT_LIST_DIR}/rpm/postun)
# Directories that other packages own.
foreach(directory ${CMAKE_INSTALL_LIBDIR}/cmake ${CMAKE_INSTALL_LIBDIR}/pkgconfig
	lib/systemd lib/systemd/system lib/systemd/user
	share/man share/man/man1 share/man/man5 share/man/man8
	share/bash-completion share/bash-completion/completions share/zsh share/zsh/site-functions)
	list(APPEND CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION /usr/${directory})
endforeach()

include(CPack)
