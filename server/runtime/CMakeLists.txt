pgbaton_module(runtime baton_settings baton_log baton_node PkgConfig::UV)
