/* The HTTP server: every route of docs/http-api.md, on the program's event loop.
 *
 * It starts in two steps, because a node advertises its URL from its first call to the database
 * and the port may be the kernel's choice: http_open() binds, and http_start() serves. */
#pragma once

#include <stdbool.h>

#include "app/app.h"
#include "base/error.h"

struct http;

/* Binds to `listen`, and reads the certificate. `settings` must outlive the server. */
struct http *http_open(const struct settings *settings, struct error *error);

/* `advertise`, else the URL of the bound address, with the host name for a wildcard. A Unix
 * socket has none, so this may be NULL. */
const char *http_url(const struct http *http);

/* Begins to serve. `app` must stay alive until http_close(). */
bool http_start(struct http *http, struct app *app, struct error *error);

/* Reads the token files and the certificate again, and logs the outcome. Where a file is unusable,
 * the old tokens or the old certificate stay in use. */
void http_reload(struct http *http);
bool http_has_files_to_reload(const struct settings *settings);

/* Ends every request and frees the server, which may be NULL or not started. Call it outside the
 * loop's callbacks and before freeing the node; its handles close in runtime_free(). */
void http_close(struct http *http);
