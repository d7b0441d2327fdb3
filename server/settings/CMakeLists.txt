pgbaton_module(settings baton_log baton_stream baton_election PkgConfig::CJSON PkgConfig::INIH m)
