#include "http/reply.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/check.h"
#include "base/text.h"
#include "http/async_request.h"
#include "http/turn.h"
#include "json/json.h"

/* How long the rest of a refused body is read. Closing at once would reset the connection, and a
 * client that reads only after it has sent everything would never see why. */
#define DISCARD_MS 3000

/* A longer reply is sent in steps of this size. */
#define BLOCK_BYTES ((size_t)64 * 1024)

void response_add_header(struct MHD_Response *response, const char *name, const char *value)
{
    CHECK(MHD_add_response_header(response, name, value) == MHD_YES);
}

void response_set_type(struct MHD_Response *response, const char *content_type)
{
    response_add_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
    response_add_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    response_add_header(response, "X-Content-Type-Options", "nosniff");
}

/* Takes over `text`. */
static struct MHD_Response *response_from_text(char *text, const char *content_type)
{
    struct MHD_Response *response =
        check_alloc(MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_FREE));
    response_set_type(response, content_type);
    return response;
}

struct MHD_Response *response_from_json(cJSON *json, const char *content_type)
{
    return response_from_text(json_print(json, "\n"), content_type);
}

struct MHD_Response *response_from_reader(const struct request *request, size_t block_size,
                                          MHD_ContentReaderCallback read, void *user,
                                          MHD_ContentReaderFreeCallback release)
{
    if (!request->is_head)
        return check_alloc(
            MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, block_size, read, user, release));
    /* libmicrohttpd 0.9.75 would send a last chunk, which the client takes for its next reply. */
    if (release)
        release(user);
    return check_alloc(MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT));
}

void reply_with(struct request *request, unsigned status, struct MHD_Response *response)
{
    CHECK(request->status == 0);
    request->status = status;
    request->response = response;
    if (request->connection->over_limit)
        response_add_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    connection_resume(request->connection);
}

void reply_shared(struct request *request, unsigned status, struct MHD_Response *response)
{
    CHECK(request->status == 0 && request->phase == REQUEST_WHOLE);
    request->status = status;
    if (MHD_queue_response(request->connection->mhd, status, response) != MHD_YES)
        request->phase = REQUEST_ABORTED;
}

struct long_reply {
    struct http *http;
    struct connection *connection;
    char *text;
    size_t size;
};

static ssize_t read_long_reply(void *user, uint64_t position, char *buffer, size_t room)
{
    const struct long_reply *reply = user;
    if (!turn_take_step(reply->connection, WORK_LONG_REPLY))
        return 0;
    size_t size = reply->size - position < room ? reply->size - position : room;
    memcpy(buffer, reply->text + position, size);
    return (ssize_t)size;
}

static void free_long_reply(void *user)
{
    struct long_reply *reply = user;
    reply->http->long_reply_bytes -= reply->size;
    free(reply->text);
    free(reply);
}

/* Takes over `text`, which stays in memory for as long as the client takes to read it. */
static void reply_long(struct request *request, unsigned status, char *text, size_t size)
{
    struct http *http = request->http;
    if (http->long_reply_bytes >= LIMIT_LONG_REPLY_BYTES) {
        free(text);
        http->refusal_count++;
        reply_problem(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                      "this node is at its limit of %d bytes of replies that wait for their "
                      "clients; a shorter one would still be served",
                      LIMIT_LONG_REPLY_BYTES);
        return;
    }
    http->long_reply_bytes += size;
    socket_writer_tune_for_stream(&request->connection->writer);
    struct long_reply *reply = check_alloc(malloc(sizeof *reply));
    *reply = (struct long_reply){http, request->connection, text, size};
    struct MHD_Response *response = check_alloc(MHD_create_response_from_callback(
        size, BLOCK_BYTES, read_long_reply, reply, free_long_reply));
    response_set_type(response, REPLY_JSON);
    reply_with(request, status, response);
}

void reply_json(struct request *request, unsigned status, cJSON *json)
{
    async_end(request);
    char *text = json_print(json, "\n");
    size_t size = strlen(text);
    if (size > BLOCK_BYTES)
        reply_long(request, status, text, size);
    else
        reply_with(request, status, response_from_text(text, REPLY_JSON));
}

void reply_no_content(struct request *request)
{
    async_end(request);
    reply_with(request, MHD_HTTP_NO_CONTENT,
               check_alloc(MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT)));
}

static enum MHD_Result print_header(void *file, enum MHD_ValueKind kind, const char *name,
                                    const char *value)
{
    (void)kind;
    fprintf(file, "%s: %s\r\n", name, value);
    return MHD_YES;
}

/* libmicrohttpd sends nothing between the headers and the end of a body, which may never come. */
static void interrupt_body(struct request *request, unsigned status, struct MHD_Response *response,
                           const char *body)
{
    char *text = NULL;
    size_t size = 0;
    FILE *file = check_alloc(open_memstream(&text, &size));
    fprintf(file, "HTTP/1.1 %u %s\r\n", status, MHD_get_reason_phrase_for(status));
    MHD_get_response_headers(response, print_header, file);
    fprintf(file, "Connection: close\r\nContent-Length: %zu\r\n\r\n%s", strlen(body), body);
    CHECK(fclose(file) == 0);

    struct socket_writer *writer = &request->connection->writer;
    socket_writer_send(writer, &(struct iovec){text, size}, 1);
    if (writer->tls)
        (void)gnutls_bye(writer->tls, GNUTLS_SHUT_WR);
    (void)shutdown(writer->fd, SHUT_WR);
    free(text);
    MHD_destroy_response(response);
    request->status = status;
    request->phase = REQUEST_REFUSED;
    connection_set_timeout(request->connection, DISCARD_MS);
}

static void add_advice(const struct request *request, unsigned status,
                       struct MHD_Response *response)
{
    if (status == MHD_HTTP_UNAUTHORIZED)
        response_add_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer realm=\"pgbaton\"");
    else if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        response_add_header(response, MHD_HTTP_HEADER_ALLOW, request->allowed_methods);
    else if (status == MHD_HTTP_UNSUPPORTED_MEDIA_TYPE)
        response_add_header(response, MHD_HTTP_HEADER_ACCEPT_ENCODING, "gzip");
    else if (status == MHD_HTTP_SERVICE_UNAVAILABLE)
        response_add_header(response, MHD_HTTP_HEADER_RETRY_AFTER, "1");
}

/* A client that asked "Expect: 100-continue" has not begun its body. */
static bool is_sending_body(const struct request *request)
{
    if (request->phase == REQUEST_HEAD)
        return request->has_body && !request_header(request, MHD_HTTP_HEADER_EXPECT);
    return request->phase == REQUEST_BODY;
}

bool reply_problem_with(struct request *request, unsigned status, const char *detail,
                        cJSON *members)
{
    json_add_integer(members, "status", status);
    json_add_text(members, "title", MHD_get_reason_phrase_for(status));
    json_add_text(members, "detail", detail);
    char *body = json_print(members, "\n");
    struct MHD_Response *response = response_from_text(body, "application/problem+json");
    add_advice(request, status, response);
    async_end(request);
    if (is_sending_body(request))
        interrupt_body(request, status, response, body);
    else
        reply_with(request, status, response);
    return false;
}

bool reply_problem(struct request *request, unsigned status, const char *format, ...)
{
    char detail[ERROR_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    text_make_printable(detail);
    return reply_problem_with(request, status, detail, json_object());
}

unsigned reply_status_of(const struct error *error)
{
    switch (error->kind) {
    case ERROR_INVALID:
        return MHD_HTTP_BAD_REQUEST;
    case ERROR_NOT_FOUND:
        return MHD_HTTP_NOT_FOUND;
    case ERROR_CONFLICT:
        return MHD_HTTP_CONFLICT;
    case ERROR_LIMIT:
        return MHD_HTTP_TOO_MANY_REQUESTS;
    case ERROR_TIMEOUT:
        return MHD_HTTP_GATEWAY_TIMEOUT;
    case ERROR_UNAVAILABLE:
    case ERROR_REFUSED:
    case ERROR_MEMORY:
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    default:
        return MHD_HTTP_INTERNAL_SERVER_ERROR;
    }
}

bool reply_error(struct request *request, const struct error *error)
{
    return reply_problem_with(request, reply_status_of(error), error->text, json_object());
}

bool reply_body_too_large(struct request *request)
{
    return reply_problem(request, STATUS_TOO_LARGE, "the body is larger than %d bytes",
                         LIMIT_BODY_BYTES);
}
