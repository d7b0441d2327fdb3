pgbaton_module(client baton_json PkgConfig::CURL PkgConfig::UV)
