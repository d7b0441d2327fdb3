pgbaton_module(store baton_base $<TARGET_NAME_IF_EXISTS:baton_election> PkgConfig::PQ PkgConfig::CJSON Threads::Threads)
pgbaton_embed(baton_store migration_files "${PROJECT_SOURCE_DIR}/sql" *.sql)
