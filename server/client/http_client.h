/* HTTP calls on a libuv loop, through libcurl. A call goes straight to its URL: it uses no proxy,
 * follows no redirect, and sends no credentials but those in its URL and headers. Names are
 * resolved on another thread.
 *
 * Callbacks run only from the loop, never inside these functions. They may start, resume and cancel
 * any call, their own included. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <uv.h>

#include "base/error.h"

struct http_client;
struct http_call;

struct http_call_config {
    const char *url;            /* http:// or https:// */
    const char *method;         /* NULL for GET, or for POST if there is a body */
    const char *const *headers; /* "Name: value"; ends with NULL; or NULL */
    const char *body;           /* or NULL */
    size_t body_size;
    int64_t timeout_ms;         /* for the whole call; 0 for none */
    int64_t connect_timeout_ms; /* 0 for libcurl's five minutes */
    bool own_connection;        /* look the name up and connect anew, and close afterwards */

    /* Optional. A line of the reply's head with its line end; the empty line comes too. */
    void (*on_header)(void *user, const char *line, size_t size);

    /* Optional. A piece of the body. False takes none of it and pauses the call; after
     * http_call_resume() the piece comes again. */
    bool (*on_data)(void *user, const char *bytes, size_t size);

    /* The call is over, and its handle is gone. `status` is 0 if none arrived. `error` is NULL if
     * the reply was whole; else ERROR_TIMEOUT, ERROR_INVALID for the URL, ERROR_REFUSED for a
     * certificate, or ERROR_UNAVAILABLE. */
    void (*on_done)(void *user, int status, const struct error *error);
    void *user;
};

/* `ca_file` has the authorities to trust, or is NULL for the system's. It must outlive the client.
 */
struct http_client *http_client_new(uv_loop_t *loop, const char *ca_file);

/* Cancels the calls that are left. Not from a callback of a call. NULL is fine. */
void http_client_free(struct http_client *client);

/* Copies what `config` points to. `on_done` runs once, unless the call is cancelled. */
struct http_call *http_call_start(struct http_client *client,
                                  const struct http_call_config *config);

/* The status of the reply, or 0 before its first line. */
int http_call_status(const struct http_call *call);

/* Whether the name has been resolved and the connection made, with its TLS handshake. */
bool http_call_is_connected(const struct http_call *call);

void http_call_resume(struct http_call *call);

/* No callback of the call runs after this. NULL is fine. */
void http_call_cancel(struct http_call *call);

/* Whether `url` is one that a call could go to. The message does not repeat it. */
bool http_client_check_url(const char *url, struct error *error);
