include(CMakePackageConfigHelpers)

pgbaton_module(library baton_node)

# All the modules as one object in which only the public functions are still global, so that the
# static library cannot clash with a program's own names.
set(modules baton_library baton_node baton_store baton_election baton_json baton_base)
list(TRANSFORM modules REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
set(object "${CMAKE_CURRENT_BINARY_DIR}/pgbaton.o")
add_custom_command(
  OUTPUT "${object}"
  COMMAND "${CMAKE_LINKER}" -r -o "${object}" --whole-archive ${archives}
  COMMAND "${CMAKE_OBJCOPY}" --localize-hidden "${object}"
  DEPENDS ${modules}
  VERBATIM)
add_custom_target(pgbaton_object DEPENDS "${object}")

add_library(pgbaton_shared SHARED "${object}")
add_library(pgbaton_static STATIC "${object}")
set_target_properties(pgbaton_shared PROPERTIES
                      EXPORT_NAME pgbaton VERSION "${PROJECT_VERSION}" SOVERSION 0)
set_target_properties(pgbaton_static PROPERTIES EXPORT_NAME static)
foreach(target pgbaton_shared pgbaton_static)
  add_dependencies(${target} pgbaton_object)
  set_target_properties(${target} PROPERTIES
                        OUTPUT_NAME pgbaton LINKER_LANGUAGE C
                        LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}"
                        ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
  target_include_directories(${target} INTERFACE
                             "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
                             "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
endforeach()
target_link_libraries(pgbaton_shared PRIVATE PkgConfig::PQ PkgConfig::CJSON Threads::Threads)
# nodelete: a thread that is stuck in a name lookup may outlive its node, and a dlclose().
target_link_options(pgbaton_shared PRIVATE LINKER:-z,nodelete)
target_link_libraries(pgbaton_static INTERFACE ${PQ_LDFLAGS} ${CJSON_LDFLAGS} pthread)

set(package "${CMAKE_INSTALL_LIBDIR}/cmake/pgbaton")
install(TARGETS pgbaton_shared pgbaton_static EXPORT pgbaton)
install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/pgbaton" TYPE INCLUDE)
install(EXPORT pgbaton NAMESPACE pgbaton:: FILE pgbatonConfig.cmake DESTINATION "${package}")
write_basic_package_version_file(pgbatonConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/pgbatonConfigVersion.cmake" DESTINATION "${package}")

# Relative to the file itself, so that the installed tree can be moved.
file(RELATIVE_PATH pc_to_include "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig"
     "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(pgbaton.pc.in pgbaton.pc @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/pgbaton.pc"
        DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
