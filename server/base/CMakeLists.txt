pgbaton_module(base)
