pgbaton_module(store baton_json PkgConfig::PQ PkgConfig::CJSON Threads::Threads)
pgbaton_embed(baton_store migration_files "${PROJECT_SOURCE_DIR}/sql" *.sql)
