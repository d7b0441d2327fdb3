pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)
pgbaton_module(http baton_app PkgConfig::GNUTLS PkgConfig::MHD PkgConfig::ZLIB)
pgbaton_embed(baton_http http_web_files "${PROJECT_SOURCE_DIR}/web" *.html *.js *.css *.svg)
pgbaton_embed(baton_http http_api_files "${CMAKE_CURRENT_SOURCE_DIR}" openapi.json)
