pgbaton_module(settings baton_log baton_stream baton_node PkgConfig::CJSON PkgConfig::INIH m)
