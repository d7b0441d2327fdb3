#include "http/dispatch.h"

#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "http/async_request.h"
#include "http/body_stream.h"
#include "http/reply.h"
#include "http/request_body.h"
#include "http/route.h"
#include "http/tls_handshake.h"
#include "http/turn.h"

void dispatch_connection(void *server, struct MHD_Connection *mhd, void **context,
                         enum MHD_ConnectionNotificationCode code)
{
    struct request *request = *context;
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        *context = request = check_alloc(malloc(sizeof *request));
        *request = (struct request){.http = server, .connection = connection_new(server, mhd)};
        request->connection->request = request;
        if (request->connection->writer.tls)
            tls_handshake_begin(request->connection);
        return;
    }
    async_end(request);
    request_reset(request);
    connection_free(request->connection);
    free(request);
}

/* One struct serves all of a connection's requests in turn. */
static struct request *request_of(struct MHD_Connection *mhd)
{
    return MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

void *dispatch_begin(void *server, const char *uri, struct MHD_Connection *mhd)
{
    struct http *http = server;
    struct request *request = request_of(mhd);
    const char *query = uri ? strchr(uri, '?') : NULL;
    if (query)
        request->raw_query = check_alloc(strdup(query));
    connection_set_timeout(request->connection, LIMIT_REQUEST_MS);
    http->request_count++;
    return request;
}

size_t dispatch_keep_escapes(void *server, struct MHD_Connection *mhd, const char *text)
{
    (void)server, (void)mhd;
    return strlen(text);
}

static bool refuse_unknown_route(struct request *request, const char *method)
{
    route_methods(request->path, request->allowed_methods);
    if (*request->allowed_methods)
        return reply_problem(request, MHD_HTTP_METHOD_NOT_ALLOWED, "this route takes %s, not %.20s",
                             request->allowed_methods, method);
    return reply_problem(request, MHD_HTTP_NOT_FOUND,
                         "there is no route %.500s; /openapi.json lists them", request->path);
}

static bool refuse_over_limit(struct request *request)
{
    struct error why;
    error_set(&why, ERROR_UNAVAILABLE, "this node is at its limit of %zu connections",
              request->http->connection_limit);
    request->http->refusal_count++;
    if (request->route->access == ACCESS_EVENTS)
        body_stream_reply_later(request, &why);
    else
        reply_error(request, &why);
    return false;
}

/* Everything that can be refused without the body is refused before it. */
static bool admit(struct request *request, const char *method)
{
    const char *length_text = request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    unsigned long long length = length_text ? strtoull(length_text, NULL, 10) : 0;
    request->has_body = length > 0 || request_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING);
    /* The daemon for uploads has room for more. */
    if (MHD_get_connection_info(request->connection->mhd, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)
            ->header_size > LIMIT_HEAD_BYTES)
        return reply_problem(request, MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE,
                             "the request line and headers are larger than %d bytes",
                             LIMIT_HEAD_BYTES);
    const struct route *route = request->route;
    if (!route)
        return refuse_unknown_route(request, method);
    if (request->connection->over_limit && route->access != ACCESS_PROBE &&
        route->access != ACCESS_NODE)
        return refuse_over_limit(request);
    if (!access_check(request, route->access))
        return false;
    struct error error;
    if (!route_read_url(request, &error))
        return reply_error(request, &error);
    if (route->body != ROUTE_BODY_UPLOAD && length > LIMIT_BODY_BYTES)
        return reply_body_too_large(request);
    return request_body_begin(request);
}

static void on_head(struct request *request, const char *method)
{
    if (admit(request, method) && request->route->body == ROUTE_BODY_UPLOAD)
        request->route->handle(request);
    if (request->phase == REQUEST_HEAD)
        request->phase = REQUEST_BODY;
}

static void on_whole(struct request *request)
{
    request->phase = REQUEST_WHOLE;
    connection_set_timeout(request->connection, LIMIT_IDLE_MS);
    if (request->status != 0 || !request_body_end(request))
        return;
    struct error error;
    if (request->async)
        async_ops(request)->on_end(request);
    else if (!request_parse_body(request, &error) || (request->route->body == ROUTE_BODY_NONE &&
                                                      !request_check_fields(request, NULL, &error)))
        reply_error(request, &error);
    else
        request->route->handle(request);
    CHECK(request->status != 0 || request->connection->paused);
}

static enum MHD_Result queue_response(struct request *request)
{
    if (request->phase == REQUEST_ABORTED)
        return MHD_NO;
    struct MHD_Response *response = request->response;
    /* A response queued before the last call closes the connection, which is wanted only when
     * it saves the client from sending a body. */
    if (!response || (request->phase != REQUEST_WHOLE && !request->has_body))
        return MHD_YES;
    request->response = NULL;
    enum MHD_Result result =
        MHD_queue_response(request->connection->mhd, request->status, response);
    MHD_destroy_response(response);
    return result;
}

static bool may_go_on(const struct request *request, size_t body_size)
{
    /* A reply that is ready only has to be queued, and decompressing asks for its own steps. */
    if (request->response || (request->gzip && body_size > 0 && request->status == 0))
        return true;
    enum work work = request->route ? request->route->work : WORK_OTHER;
    /* Strangers must not get into the queue on which other nodes' leases depend. */
    if (work == WORK_WITNESS && !access_is_admin(request))
        work = WORK_OTHER;
    return turn_take_read(request->connection, work);
}

enum MHD_Result dispatch_step(void *server, struct MHD_Connection *mhd, const char *path,
                              const char *method, const char *version, const char *bytes,
                              size_t *size, void **context)
{
    (void)server, (void)mhd;
    struct request *request = *context;
    if (request->phase == REQUEST_ABORTED || (request->phase == REQUEST_REFUSED && *size == 0))
        return MHD_NO;
    if (request->phase == REQUEST_HEAD) {
        request->target = path;
        request->path = url_path(path);
        request->is_head = strcmp(method, MHD_HTTP_METHOD_HEAD) == 0;
        request->is_http_1_0 = strcmp(version, MHD_HTTP_VERSION_1_0) == 0;
        request->route = route_find(method, request->path);
    }
    if (!may_go_on(request, *size))
        return MHD_YES;

    if (request->phase == REQUEST_HEAD)
        on_head(request, method);
    else if (*size > 0)
        *size -= request_body_add(request, bytes, *size);
    else
        on_whole(request);
    return queue_response(request);
}

void dispatch_end(void *server, struct MHD_Connection *mhd, void **context,
                  enum MHD_RequestTerminationCode code)
{
    (void)server, (void)context, (void)code;
    struct request *request = request_of(mhd);
    async_end(request);
    request_reset(request);
    if (!request->connection->over_limit)
        connection_set_timeout(request->connection, LIMIT_IDLE_MS);
}
