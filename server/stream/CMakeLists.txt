pkg_check_modules(GNUTLS REQUIRED IMPORTED_TARGET GLOBAL gnutls)
pgbaton_module(stream baton_base PkgConfig::GNUTLS)
