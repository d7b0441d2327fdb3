/* The parts of a request's URL. libmicrohttpd decodes a path whole, which would turn %2F into a
 * separator and end a name at %00, so it is told to leave that to us. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

#define URL_MAX_PARAMETERS 12

struct url_parameter {
    const char *name;
    const char *value;
    size_t size; /* of `value`, which is terminated but may hold NUL */
};

struct url_query {
    char *text; /* owns the names and values */
    struct url_parameter parameters[URL_MAX_PARAMETERS];
    size_t count;
};

/* A request's target is a path or, as clients send it to a proxy, a whole http or https URL. These
 * return where its host begins, or NULL if it has none; and its path. */
const char *url_host(const char *target);
const char *url_path(const char *target);

/* Undoes percent-encoding in place, and sets `*size`. */
bool url_decode(char *text, size_t *size, struct error *error);

/* Parses what follows the '?'. A parameter that is repeated, or is not among `known` (which ends
 * with NULL, or is NULL), is an error. Free `query->text` either way. */
bool url_parse_query(struct url_query *query, const char *text, const char *const *known,
                     struct error *error);

const struct url_parameter *url_find(const struct url_query *query, const char *name);

/* Fails with "unknown WHAT ..." and the choices unless `name` is among `known`. */
bool url_check_known(const char *what, const char *name, const char *const *known,
                     struct error *error);
