file(GLOB sources CONFIGURE_DEPENDS load/*.c)
add_executable(bench_load ${sources})
target_link_libraries(bench_load PRIVATE baton_options)
