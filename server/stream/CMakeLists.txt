pgbaton_module(stream baton_base)
