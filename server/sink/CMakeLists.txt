pgbaton_module(sink baton_store baton_stream baton_log baton_json)
