# A stand-in for a later release: the store, with one more migration than sql/ has.
add_executable(later_release later_release.c)
pgbaton_embed(later_release migration_files "${PROJECT_SOURCE_DIR}" sql/*.sql tests/upgrade/*.sql)
target_link_libraries(later_release PRIVATE baton_store)
