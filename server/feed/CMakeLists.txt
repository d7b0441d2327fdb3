pgbaton_module(feed baton_stream baton_election baton_log PkgConfig::UV)
