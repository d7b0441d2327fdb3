# Each MODULE/NAME_test.c is a cmocka program, linked with that module and with the other sources
# of its folder.
file(GLOB tests CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */*_test.c)
foreach(source IN LISTS tests)
  get_filename_component(module "${source}" DIRECTORY)
  get_filename_component(name "${source}" NAME_WE)
  file(GLOB helpers CONFIGURE_DEPENDS "${module}/*.c")
  list(FILTER helpers EXCLUDE REGEX "_test\\.c$")
  add_executable(${module}_${name} ${source} ${helpers})
  target_include_directories(${module}_${name} PRIVATE .)
  target_link_libraries(${module}_${name} PRIVATE baton_${module} PkgConfig::CMOCKA)
  set_target_properties(${module}_${name} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  add_test(NAME ${module}_${name} COMMAND ${module}_${name})
endforeach()
target_sources(feed_liveness_test PRIVATE election/rig.c)
