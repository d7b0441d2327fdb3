pgbaton_module(journal baton_stream baton_election baton_store baton_json baton_log PkgConfig::UV)
