pkg_check_modules(GNUTLS REQUIRED IMPORTED_TARGET GLOBAL gnutls)
pgbaton_module(stream baton_base PkgConfig::GNUTLS)

# The files that each tuple passes through are compiled as one, so that take_shaped_lines() can
# inline them. clang-tidy needs them apart.
if(NOT CMAKE_C_CLANG_TIDY)
  set_target_properties(baton_stream PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  set_source_files_properties(admit.c key.c producer.c scan.c shape.c tuples.c
                              PROPERTIES UNITY_GROUP per_tuple)
endif()
