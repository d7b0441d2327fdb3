/* Reads the `db` setting. libpq's own messages about it can quote the password, so the messages
 * here are ours, and repeat no part of the text that could belong to a password. */
#pragma once

#include <stdbool.h>

#include <libpq-fe.h>

#include "base/error.h"

/* Parses a URI or conninfo, or NULL for none. The URI may be written for another driver.
 * `*pooled` is set if it announces a pooler. Free with PQconninfoFree(). */
PQconninfoOption *uri_parse(const char *db, bool *pooled, struct error *error);

/* The value of `keyword`, or NULL if it is unset or empty. */
const char *uri_value(const PQconninfoOption *options, const char *keyword);
