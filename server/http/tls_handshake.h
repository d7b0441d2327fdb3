/* Makes a TLS handshake keep to turn.h. libmicrohttpd runs handshakes without any callback, and
 * until one has ended it tries to read it in every pass, at 100% of a core, even if the client is
 * silent. So the session reads its socket through this file. */
#pragma once

#include "http/connection.h"

/* Call it on a new connection that has a TLS session. */
void tls_handshake_begin(struct connection *connection);

/* Resumes the connection if its handshake is waiting for the client. */
void tls_handshake_stop_waiting(struct connection *connection);
