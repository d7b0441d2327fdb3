pgbaton_module(election baton_base)
