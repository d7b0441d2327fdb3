/* Reads keys out of JSON text, exactly; cJSON would round large integers. */
#pragma once

#include "stream/key.h"

/* The number, string or list at the plain `field` of an object that may be spread over
 * lines and start with a BOM. False, with KEY_NONE, if there is none. */
bool document_key(const char *text, size_t size, const char *field, struct key *key);

/* Whether the text is one whole JSON object. */
bool document_is_object(const char *text, size_t size);
