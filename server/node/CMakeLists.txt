pgbaton_module(node baton_store baton_election)
