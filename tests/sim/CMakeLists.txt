file(GLOB sources CONFIGURE_DEPENDS model/*.c)
add_library(sim_model STATIC ${sources})
target_include_directories(sim_model PUBLIC .)
target_link_libraries(sim_model PUBLIC baton_store)

# world/platform.c stands in for the clock, libuv and the log.
file(GLOB sources CONFIGURE_DEPENDS world/*.c "${PROJECT_SOURCE_DIR}/server/feed/*.c")
add_executable(pgbaton-sim main.c ${sources})
target_compile_definitions(pgbaton-sim PRIVATE clock_now_ms=virtual_now_ms)
target_include_directories(pgbaton-sim PRIVATE ${UV_INCLUDE_DIRS})
target_link_libraries(pgbaton-sim PRIVATE sim_model baton_election baton_stream)
add_test(NAME sim COMMAND pgbaton-sim $<IF:$<BOOL:${PGBATON_SANITIZE}>,2000,10000>)

add_executable(pgbaton-mirror mirror/main.c mirror/requests.c)
target_link_libraries(pgbaton-mirror PRIVATE sim_model)
