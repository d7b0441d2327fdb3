/* One request, from its first line until its reply has gone. dispatch.c takes it to the handler
 * of its route, which either replies (reply.h) or goes on later (async_request.h). */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

#include <cjson/cJSON.h>
#include <microhttpd.h>

#include "base/error.h"
#include "base/limits.h"
#include "http/connection.h"
#include "http/url.h"
#include "settings/setting.h"

#define REQUEST_METHODS_SIZE sizeof "GET, HEAD, OPTIONS, POST, PUT, DELETE"

enum request_phase {
    REQUEST_HEAD,    /* its headers are being read */
    REQUEST_BODY,    /* its body is being read */
    REQUEST_WHOLE,   /* all of it has arrived */
    REQUEST_REFUSED, /* answered before its body ended; the rest is thrown away */
    REQUEST_ABORTED,
};

struct request {
    struct http *http;
    struct connection *connection;
    const struct route *route;
    enum request_phase phase;
    bool has_body;
    bool is_head;
    bool is_http_1_0;

    const char *target; /* as sent, up to the query: a path, or a whole URL */
    const char *path;   /* the path of that, still encoded */
    char *raw_query;    /* as sent, from the '?' on; or NULL */
    struct url_query query;
    char group[LIMIT_NAME_BYTES + 1]; /* {group} of the route's pattern, decoded and checked */
    char name[LIMIT_NAME_BYTES + 1];  /* its {service} or {node} */
    struct gzip *gzip;                /* NULL unless the body is compressed */
    size_t gzip_taken;                /* see request_body.c */
    char *body;
    size_t body_size;
    cJSON *json; /* the body, an object; NULL if there was none */

    char allowed_methods[REQUEST_METHODS_SIZE]; /* for a 405 */
    unsigned status;                            /* 0 until there is a reply */
    struct MHD_Response *response;              /* until libmicrohttpd takes it */

    struct async_request *async; /* NULL unless it goes on after its handler */
    void *state;                 /* the handler's, from async_begin() */
    bool due;
    TAILQ_ENTRY(request) due_link;
};

/* Frees what the request owns, and makes it ready for the connection's next one. */
void request_reset(struct request *request);

/* NULL if it was not sent. */
const char *request_header(const struct request *request, const char *name);

/* These read an optional query parameter, and leave the result alone if it is absent. */
bool request_text(const struct request *request, const char *name, const char **text,
                  struct error *error);
bool request_value(const struct request *request, const struct setting *row, void *value,
                   struct error *error);

/* Sets `json` from `body`. */
bool request_parse_body(struct request *request, struct error *error);

/* Fails if the body has a field that is given twice, or is not among `known`, which ends with NULL
 * or is NULL. */
bool request_check_fields(const struct request *request, const char *const *known,
                          struct error *error);

/* These read an optional field of the body, and leave the result alone if it is absent or null. */
bool request_name_field(const struct request *request, const char *field, const char **name,
                        struct error *error);
bool request_epoch_field(const struct request *request, const char *field, int64_t *epoch,
                         struct error *error);
