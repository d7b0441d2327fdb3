#include "cli/send/post.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/node_api.h"
#include "settings/token.h"
#include "json/json.h"

#define CONNECT_TIMEOUT_MS 3000

static void read_number(const char *line, size_t size, const char *name, int base, uint64_t *number)
{
    /* The line's end stops the number. */
    const char *value = node_api_header(line, &(size_t){size}, name);
    if (value && line[size - 1] == '\n' && *value > ' ')
        *number = strtoull(value, NULL, base);
}

static void on_header(void *user, const char *line, size_t size)
{
    struct post *post = user;
    read_number(line, size, "Pgbaton-Instance", 16, &post->result.instance);
    read_number(line, size, "Pgbaton-Lines-Taken", 10, &post->result.lines_taken);
    if (node_api_header(line, &size, "Pgbaton-Journal"))
        post->result.has_journal = true;
}

static bool on_data(void *user, const char *bytes, size_t size)
{
    struct post *post = user;
    size_t room = sizeof post->reply - 1 - post->reply_size;
    size = size < room ? size : room;
    memcpy(post->reply + post->reply_size, bytes, size);
    post->reply_size += size;
    return true;
}

/* A node's words about a line start with "line N: ", which counts from the start of the batch. NULL
 * for any others: the reply's `line` is then only how far it had read, and acknowledges nothing. */
static const char *skip_line_number(const char *detail)
{
    if (strncmp(detail, "line ", strlen("line ")) != 0)
        return NULL;
    detail += strlen("line ");
    detail += strspn(detail, "0123456789");
    return detail + strspn(detail, ": ");
}

static enum post_outcome read_reply(struct post_result *result, int status, const char *body,
                                    const cJSON *reply)
{
    result->skipped = json_integer(reply, "skipped");
    if (status == 200 && json_member(reply, "accepted"))
        return POST_ACKNOWLEDGED;
    if (status < 300) {
        error_set(&result->error, ERROR_REFUSED,
                  "the reply (HTTP %d) has no counts; is this a pgbaton node?", status);
        return POST_REFUSED;
    }
    const char *fault = skip_line_number(json_text(reply, "detail", ""));
    if ((status == 400 || status == 409 || status == 413) && fault &&
        json_integer(reply, "line") > 0) {
        result->bad_line = (uint64_t)json_integer(reply, "line");
        error_set(&result->error, ERROR_REFUSED, "%s", fault);
        return POST_BAD_LINE;
    }
    if (status == 412 && json_member(reply, "node_instance")) {
        result->instance = strtoull(json_text(reply, "node_instance", ""), NULL, 16);
        return POST_OTHER_PROCESS;
    }
    if (status == 413) {
        error_set(
            &result->error, ERROR_LIMIT,
            "too long for a proxy on the way (HTTP 413); raise its limit on a request's body");
        return POST_TOO_LARGE;
    }
    node_api_reply_error(status, body, &result->error);
    /* A node that is starting may not know the group yet, or have no stream for it. */
    bool may_pass =
        status >= 500 || status == 404 || status == 408 || status == 409 || status == 429;
    return may_pass ? POST_FAILED : POST_REFUSED;
}

static void on_done(void *user, int status, const struct error *error)
{
    struct post *post = user;
    struct post_result *result = &post->result;
    post->call = NULL;
    post->reply[post->reply_size] = '\0';
    cJSON *reply = cJSON_Parse(post->reply);
    /* A node that refuses a line answers at once, and may break off the rest of the request. */
    if (!error || (reply && status >= 400)) {
        result->outcome = read_reply(result, status, post->reply, reply);
    } else {
        result->error = *error;
        result->outcome = error->kind == ERROR_REFUSED || error->kind == ERROR_INVALID
                              ? POST_REFUSED
                              : POST_FAILED;
    }
    cJSON_Delete(reply);
    struct post_result copy = *result;
    post->on_result(post->user, &copy);
}

void post_start(struct post *post, const char *node_url, const char *group, const char *lines,
                size_t size, uint64_t instance, int64_t timeout_ms)
{
    char *url = node_api_url(node_url, "/groups/", group, "/tuples");
    char *authorization = node_api_authorization(token_to_send(post->settings, TOKEN_TO_WRITE));
    /* libcurl leaves out a header that has no value. */
    char only_to[sizeof "Pgbaton-Instance: ffffffffffffffff"] = "Pgbaton-Instance:";
    if (instance != 0)
        snprintf(only_to, sizeof only_to, "Pgbaton-Instance: %016" PRIx64, instance);
    const char *headers[] = {"Content-Type: application/x-ndjson", "Expect:", only_to,
                             authorization, NULL};
    post->result = (struct post_result){0};
    post->reply_size = 0;
    post->call = http_call_start(post->client, &(struct http_call_config){
                                                   .url = url,
                                                   .headers = headers,
                                                   .body = lines,
                                                   .body_size = size,
                                                   .timeout_ms = timeout_ms,
                                                   .connect_timeout_ms = CONNECT_TIMEOUT_MS,
                                                   .on_header = on_header,
                                                   .on_data = on_data,
                                                   .on_done = on_done,
                                                   .user = post,
                                               });
    free(authorization);
    free(url);
}

void post_cancel(struct post *post)
{
    http_call_cancel(post->call);
    post->call = NULL;
}
