pgbaton_module(sink baton_store baton_log baton_json)
