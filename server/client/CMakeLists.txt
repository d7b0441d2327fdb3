pgbaton_module(client baton_base PkgConfig::CURL PkgConfig::UV)
