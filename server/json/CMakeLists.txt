pgbaton_module(json baton_base PkgConfig::CJSON)
