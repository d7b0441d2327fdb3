# Installs the program and what goes with it, and describes the .deb. The library installs itself.

# install_printed(PATH ARGUMENT...): installs what `pgbaton ARGUMENT...` prints as PATH.
function(install_printed path)
  string(MAKE_C_IDENTIFIER "${path}" name)
  get_filename_component(folder "${path}" DIRECTORY)
  get_filename_component(file "${path}" NAME)
  add_custom_command(OUTPUT ${name}.txt COMMAND pgbaton ${ARGN} > ${name}.txt DEPENDS pgbaton)
  add_custom_target(${name} ALL DEPENDS ${name}.txt)
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/${name}.txt" DESTINATION "${folder}" RENAME "${file}")
endfunction()

set(share "${CMAKE_INSTALL_DATADIR}")
# This folder is read before the one that defines the program.
cmake_language(DEFER DIRECTORY "${PROJECT_SOURCE_DIR}" CALL install TARGETS pgbaton)
install(FILES pgbaton.ini DESTINATION "${share}/pgbaton")
# systemd looks in lib/, whatever the folder of libraries is called.
install(FILES pgbaton.service DESTINATION lib/systemd/system)
install(FILES pgbaton.sysusers DESTINATION lib/sysusers.d RENAME pgbaton.conf)
# Debian's zsh looks in a different folder under /usr than under /usr/local.
set(zsh_folder site-functions)
if(CMAKE_INSTALL_PREFIX STREQUAL "/usr")
  set(zsh_folder vendor-completions)
endif()
if(NOT CMAKE_CROSSCOMPILING)
  install_printed("${CMAKE_INSTALL_MANDIR}/man1/pgbaton.1" generate man)
  install_printed("${share}/bash-completion/completions/pgbaton" generate bash)
  install_printed("${share}/zsh/${zsh_folder}/_pgbaton" generate zsh)
  install_printed("${share}/fish/vendor_completions.d/pgbaton.fish" generate fish)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The pgbaton project")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Keeps exactly one of several replicas active, using only a PostgreSQL database.
Holds the program, the C library and its header, and a systemd unit.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
# For useradd in postinst, and for kill in the unit.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "passwd, procps")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, tzdata")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libcjson-dev, libpq-dev, pkg-config")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA postinst postrm prerm triggers)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/debian/")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
