/* Reads a request's body: undoes its Content-Encoding, and then passes it to the upload that has
 * begun, or else collects it in `request->body`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "http/request.h"

/* Checks what the headers say of the body. False after replying. */
bool request_body_begin(struct request *request);

/* Returns how many bytes are dealt with. If that is fewer than `size`, the connection is paused or
 * postponed, and the rest must be offered again. It may reply. */
size_t request_body_add(struct request *request, const char *bytes, size_t size);

/* Checks a body that has ended. False after replying. */
bool request_body_end(struct request *request);
