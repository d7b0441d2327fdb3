#include "http/request_body.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/check.h"
#include "base/text.h"
#include "http/async_request.h"
#include "http/gzip.h"
#include "http/reply.h"
#include "http/turn.h"

struct codings {
    size_t gzip_layers;
    char *unknown; /* the first such */
};

/* Content-Encoding is a list, which may be spread over several headers. */
static enum MHD_Result add_codings(void *user, enum MHD_ValueKind kind, const char *name,
                                   const char *value)
{
    (void)kind;
    struct codings *codings = user;
    if (strcasecmp(name, MHD_HTTP_HEADER_CONTENT_ENCODING) != 0)
        return MHD_YES;
    char *list = check_alloc(strdup(value));
    for (char *rest = list; rest && !codings->unknown;) {
        const char *coding = text_trim(strsep(&rest, ","));
        if (strcasecmp(coding, "gzip") == 0 || strcasecmp(coding, "x-gzip") == 0)
            codings->gzip_layers++;
        else if (*coding && strcasecmp(coding, "identity") != 0)
            codings->unknown = check_alloc(strdup(coding));
    }
    free(list);
    return MHD_YES;
}

static bool read_codings(struct request *request)
{
    struct codings codings = {0};
    MHD_get_connection_values(request->connection->mhd, MHD_HEADER_KIND, add_codings, &codings);
    if (codings.unknown) {
        reply_problem(request, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE,
                      "the Content-Encoding \"%.40s\" is not supported; send gzip, or none",
                      codings.unknown);
        free(codings.unknown);
        return false;
    }
    if (codings.gzip_layers > LIMIT_GZIP_LAYERS)
        return reply_problem(request, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE,
                             "the Content-Encoding names gzip more than %d times",
                             LIMIT_GZIP_LAYERS);
    if (codings.gzip_layers > 0)
        request->gzip = gzip_new(codings.gzip_layers);
    return true;
}

bool request_body_begin(struct request *request)
{
    /* libmicrohttpd 0.9.75 would pass on such a body undecoded, with the sizes of its chunks. */
    const char *transfer = request_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING);
    if (transfer && strcasecmp(transfer, "chunked") != 0)
        return reply_problem(
            request, MHD_HTTP_NOT_IMPLEMENTED,
            "the only Transfer-Encoding is chunked; name gzip in Content-Encoding");
    return !request->has_body || read_codings(request);
}

static bool refuse(struct request *request, const struct error *error)
{
    if (!request->async)
        return reply_error(request, error);
    async_ops(request)->on_bad_body(request, error);
    return false;
}

static size_t add_plain(struct request *request, const char *bytes, size_t size)
{
    if (request->async) {
        size_t taken = async_ops(request)->on_data(request, bytes, size);
        return request->connection->paused ? taken : size;
    }
    if (size > LIMIT_BODY_BYTES - request->body_size) {
        reply_body_too_large(request);
        return size;
    }
    if (!request->body)
        request->body = check_alloc(malloc(LIMIT_BODY_BYTES + 1));
    memcpy(request->body + request->body_size, bytes, size);
    request->body_size += size;
    request->body[request->body_size] = '\0';
    return size;
}

/* libmicrohttpd calls again only for input that it has left. So `bytes` count as dealt with only
 * when all that they stand for has been passed on, and `gzip_taken` keeps the place in them. */
static size_t add_compressed(struct request *request, const char *bytes, size_t size)
{
    struct gzip *gzip = request->gzip;
    size_t *taken = &request->gzip_taken;
    CHECK(*taken <= size);
    while (request->status == 0 && (*taken < size || !gzip_is_drained(gzip))) {
        size_t plain_size = 0;
        const char *plain = gzip_output(gzip, &plain_size);
        struct error error;
        if (plain_size > 0)
            gzip_drop_output(gzip, add_plain(request, plain, plain_size));
        else if (!turn_take_step(request->connection, WORK_UPLOAD))
            return 0;
        else if (!gzip_step(gzip, bytes + *taken, size - *taken, taken, &error))
            refuse(request, &error);
        if (request->connection->paused)
            return 0;
    }
    *taken = 0;
    return size;
}

size_t request_body_add(struct request *request, const char *bytes, size_t size)
{
    if (request->phase == REQUEST_REFUSED)
        return size;
    size_t taken =
        request->gzip ? add_compressed(request, bytes, size) : add_plain(request, bytes, size);
    async_note_input(request);
    return taken;
}

bool request_body_end(struct request *request)
{
    struct error error;
    return gzip_check_end(request->gzip, &error) || refuse(request, &error);
}
