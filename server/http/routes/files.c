/* What is compiled in: the dashboard and the description of the API. */
#include <string.h>

#include "base/check.h"
#include "base/embed.h"
#include "http/reply.h"
#include "http/routes/handlers.h"

extern const struct embedded_file http_api_files[];
extern const struct embedded_file http_web_files[];

/* The page holds a token and shows users' text, so nothing inline runs and nothing leaves. */
#define PAGE_POLICY                                                                                \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

/* CMakeLists.txt embeds just these. */
static const struct {
    const char *extension;
    const char *type;
} content_types[] = {
    {".html", "text/html; charset=utf-8"},
    {".js", "text/javascript; charset=utf-8"},
    {".css", "text/css; charset=utf-8"},
    {".svg", "image/svg+xml"},
    {".json", REPLY_JSON},
};

static void reply_file(struct request *request, const struct embedded_file *file)
{
    struct MHD_Response *response = check_alloc(
        MHD_create_response_from_buffer(file->size, (char *)file->data, MHD_RESPMEM_PERSISTENT));
    for (size_t i = 0; i < COUNT_OF(content_types); i++)
        if (strcmp(strrchr(file->name, '.'), content_types[i].extension) == 0)
            response_set_type(response, content_types[i].type);
    response_add_header(response, "Content-Security-Policy", PAGE_POLICY);
    response_add_header(response, "Referrer-Policy", "same-origin");
    reply_with(request, MHD_HTTP_OK, response);
}

static const struct embedded_file *find_web_file(const char *path)
{
    if (path[0] != '/')
        return NULL;
    const char *name = path[1] ? path + 1 : "index.html";
    for (const struct embedded_file *file = http_web_files; file->name; file++)
        if (strcmp(file->name, name) == 0)
            return file;
    return NULL;
}

bool web_file_exists(const char *path)
{
    return find_web_file(path) != NULL;
}

void handle_web_file(struct request *request)
{
    reply_file(request, find_web_file(request->path));
}

void handle_openapi(struct request *request)
{
    reply_file(request, &http_api_files[0]);
}
