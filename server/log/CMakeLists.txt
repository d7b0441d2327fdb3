pgbaton_module(log baton_base PkgConfig::CJSON Threads::Threads)
