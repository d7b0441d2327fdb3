"""./dev demo: a takeover in the middle of a stream, on a private PostgreSQL."""
