/* The table of routes. openapi.json describes the same ones, and a test holds the two together. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "http/access.h"
#include "http/request.h"

enum route_body {
    ROUTE_BODY_NONE,
    ROUTE_BODY_JSON,   /* an optional object, whose fields the handler checks */
    ROUTE_BODY_UPLOAD, /* the handler runs before the body, and reads it by async_begin_stream() */
};

struct route {
    const char *method; /* GET serves HEAD too */
    const char *pattern;
    void (*handle)(struct request *request);
    enum access_need access;
    enum route_body body;
    const char *const *parameters; /* of the query; ends with NULL, or is NULL */
    enum work work;
};

/* NULL if the path does not exist, or does not take the method. */
const struct route *route_find(const char *method, const char *path);

/* Lists the methods of a path, for the Allow header. Empty if the path does not exist. */
void route_methods(const char *path, char methods[static REQUEST_METHODS_SIZE]);

/* Fills in the request's names and query, as its route has them. */
bool route_read_url(struct request *request, struct error *error);
