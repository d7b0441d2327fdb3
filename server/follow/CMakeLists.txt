pgbaton_module(follow baton_stream baton_log)
