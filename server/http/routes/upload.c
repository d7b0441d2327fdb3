#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "app/hosted_group.h"
#include "app/input.h"
#include "base/clock.h"
#include "election/elector.h"
#include "http/async_request.h"
#include "http/lookup.h"
#include "http/reply.h"
#include "http/routes/handlers.h"
#include "log/log.h"
#include "json/json.h"

#define DEFAULT_TIMEOUT_MS 60000
#define INSTANCE_HEADER "Pgbaton-Instance"
#define INSTANCE_SIZE sizeof "ffffffffffffffff"

struct upload {
    struct input *input;
    bool chunked;
    bool has_journal;
};

static cJSON *counts_to_json(const struct producer_counts *counts)
{
    cJSON *json = json_object();
    json_add_integer(json, "accepted", (int64_t)counts->accepted);
    json_add_integer(json, "duplicates", (int64_t)counts->duplicates);
    if (counts->conflicts > 0)
        json_add_integer(json, "conflicts", (int64_t)counts->conflicts);
    json_add_integer(json, "skipped", (int64_t)counts->skipped);
    return json;
}

static void refuse(struct request *request, const struct error *error)
{
    const struct upload *upload = request->state;
    struct producer_counts counts = input_counts(upload->input);
    log_warn("upload refused", LOG_TEXT("group", request->group),
             LOG_NUMBER("accepted", counts.accepted), LOG_TEXT("reason", error->text));
    cJSON *members = counts_to_json(&counts);
    json_add_integer(members, "line", (int64_t)counts.line);
    unsigned status = error->kind == ERROR_LIMIT ? STATUS_TOO_LARGE : reply_status_of(error);
    reply_problem_with(request, status, error->text, members);
}

static const char *instance_to_text(const struct http *http, char text[static INSTANCE_SIZE])
{
    snprintf(text, INSTANCE_SIZE, "%016" PRIx64, http->instance);
    return text;
}

/* A producer may name the process that took its last batch, so that no other gets a part of its
 * feed unawares. */
static bool check_instance(struct request *request)
{
    char instance[INSTANCE_SIZE];
    const char *expected = request_header(request, INSTANCE_HEADER);
    if (!expected || strcmp(expected, instance_to_text(request->http, instance)) == 0)
        return true;
    cJSON *members = json_object();
    json_add_text(members, "node_instance", instance);
    return reply_problem_with(request, MHD_HTTP_PRECONDITION_FAILED,
                              "this is not the process that " INSTANCE_HEADER " names", members);
}

/* By this a producer whose batch is held up can tell a slow node from one that is stuck. It asks
 * with an empty batch, so that the others do not pay for stream_stats(). */
static void add_lines_taken(const struct request *request, struct MHD_Response *response)
{
    const struct group *group = elector_find(request->http->app->elector, request->group);
    const struct stream *stream = group ? hosted_stream(group) : NULL;
    if (!stream)
        return;
    struct stream_stats stats = stream_stats(stream);
    char count[sizeof "18446744073709551615"];
    snprintf(count, sizeof count, "%" PRIu64, stats.accepted + stats.duplicates + stats.skipped);
    response_add_header(response, "Pgbaton-Lines-Taken", count);
}

/* The headers tell a producer what the acknowledgement is worth. */
static void acknowledge(struct request *request)
{
    const struct upload *upload = request->state;
    struct producer_counts counts = input_counts(upload->input);
    struct MHD_Response *response = response_from_json(counts_to_json(&counts), REPLY_JSON);
    char instance[INSTANCE_SIZE];
    response_add_header(response, INSTANCE_HEADER, instance_to_text(request->http, instance));
    if (upload->has_journal)
        response_add_header(response, "Pgbaton-Journal", "true");
    else if (counts.accepted + counts.duplicates + counts.skipped == 0)
        add_lines_taken(request, response);
    async_end(request);
    reply_with(request, MHD_HTTP_OK, response);
}

/* A feed may be quiet for as long as it likes; a batch that announced its length may not. */
static void await_input(struct request *request)
{
    const struct upload *upload = request->state;
    connection_set_timeout(request->connection, upload->chunked ? TIME_NEVER : LIMIT_IDLE_MS);
}

static size_t on_data(struct request *request, const char *bytes, size_t size)
{
    const struct upload *upload = request->state;
    size_t taken = 0;
    struct error error;
    enum producer_result result =
        input_write(upload->input, bytes, size, &taken, clock_now_ms(), &error);
    if (result == PRODUCER_FAILED)
        refuse(request, &error);
    else if (result == PRODUCER_FULL)
        connection_pause(request->connection);
    else
        await_input(request);
    return taken;
}

static void on_end(struct request *request)
{
    const struct upload *upload = request->state;
    struct error error;
    enum producer_result result = input_finish(upload->input, clock_now_ms(), &error);
    if (result == PRODUCER_FAILED)
        refuse(request, &error);
    else if (result == PRODUCER_FULL)
        connection_pause(request->connection);
    else
        acknowledge(request);
}

static void on_room(struct request *request)
{
    connection_resume(request->connection);
    await_input(request);
}

static void release(struct request *request)
{
    const struct upload *upload = request->state;
    input_close(upload->input);
}

static const struct async_ops upload_ops = {
    .run = on_room,
    .on_data = on_data,
    .on_end = on_end,
    .on_bad_body = refuse,
    .release = release,
};

void handle_upload(struct request *request)
{
    static const struct setting timeout_row = {
        .name = "timeout", .kind = SETTING_DURATION, .min = 1, .max = LIMIT_WAIT_MAX_MS};
    int64_t timeout_ms = DEFAULT_TIMEOUT_MS;
    struct error error;
    if (!request_value(request, &timeout_row, &timeout_ms, &error)) {
        reply_error(request, &error);
        return;
    }
    const struct group *group = lookup_stream(request);
    if (!group || !check_instance(request))
        return;
    struct upload *upload = async_begin_stream(request, &upload_ops, sizeof *upload, &error);
    if (!upload) {
        reply_error(request, &error);
        return;
    }
    upload->input = input_open(group, timeout_ms, async_schedule, request);
    upload->has_journal = hosted_writer(group) != NULL;
    upload->chunked = request_header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING) != NULL;
    await_input(request);
}
