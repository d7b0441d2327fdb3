/* The routes that read a stream: `tuples`, and the ports other than `control`. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "app/consumer.h"
#include "base/check.h"
#include "base/clock.h"
#include "election/elector.h"
#include "http/async_request.h"
#include "http/body_stream.h"
#include "http/leader_status.h"
#include "http/lookup.h"
#include "http/reply.h"
#include "http/routes/consume_start.h"
#include "http/routes/handlers.h"
#include "http/sse.h"
#include "json/json.h"

/* One write. It bounds the copy that is kept for a consumer whose socket is full. */
#define CHUNK_BYTES ((size_t)64 * 1024)

struct download {
    struct body_stream body;
    struct group *group;
    struct consumer *consumer;
    enum cursor_port port;
    bool unsent_needs_lease; /* only a leader may write the bytes that the socket refused */
    int64_t unsent_epoch;
};

static void redirect(struct request *request, const struct group_status *status)
{
    const char *url = status->leader_url;
    size_t size = strlen(url);
    while (size > 0 && url[size - 1] == '/')
        size--;
    char *location = NULL;
    CHECK(asprintf(&location, "%.*s%s%s", (int)size, url, request->path,
                   request->raw_query ? request->raw_query : "") >= 0);
    struct MHD_Response *response =
        response_from_json(status_to_json(request->http->app->elector, status), REPLY_JSON);
    if (MHD_add_response_header(response, MHD_HTTP_HEADER_LOCATION, location) == MHD_YES) {
        async_end(request);
        reply_with(request, MHD_HTTP_TEMPORARY_REDIRECT, response);
    } else {
        MHD_destroy_response(response);
        reply_problem(request, MHD_HTTP_BAD_REQUEST, "the URL has a control character");
    }
    free(location);
}

static void send_to_leader(struct request *request, const struct group *group)
{
    struct group_status status = group_status(group, clock_now_ms());
    if (status.epoch != 0 && !lookup_stream(request))
        return;
    if (!status.leader_id)
        reply_problem(request, MHD_HTTP_SERVICE_UNAVAILABLE, "\"%s\" has no leader at the moment",
                      status.name);
    else if (!status.leader_url)
        reply_problem(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                      "\"%s\" is led by \"%s\", which does not serve HTTP", status.name,
                      status.leader_id);
    else if (request->http->url && strcmp(status.leader_url, request->http->url) == 0)
        reply_problem(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                      "\"%s\" is led by \"%s\", which advertises this node's own URL, %s; unless "
                      "it has just died, give each node its own listen or advertise",
                      status.name, status.leader_id, status.leader_url);
    else
        redirect(request, &status);
}

static void refuse_resume(struct request *request, unsigned status)
{
    const struct download *download = request->state;
    struct error why;
    consumer_explain(download->consumer, &why);
    struct key oldest;
    struct key newest;
    consumer_held_keys(download->consumer, &oldest, &newest);
    cJSON *members = json_object();
    char key[KEY_JSON_SIZE];
    json_add(members, "oldest_key", cJSON_CreateRaw(key_to_json(&oldest, key)));
    json_add(members, "newest_key", cJSON_CreateRaw(key_to_json(&newest, key)));
    reply_problem_with(request, status, why.text, members);
}

/* The status depends on where the cursor lands, so the headers wait for that. */
static void choose_reply(struct request *request)
{
    struct download *download = request->state;
    int64_t now_ms = clock_now_ms();
    struct cursor_run run;
    enum cursor_state state = consumer_peek(download->consumer, 1, now_ms, &run);
    int64_t epoch = group_status(download->group, now_ms).epoch;
    if (download->port != CURSOR_TUPLES)
        body_stream_begin(&download->body, 0, 0);
    else if (state == CURSOR_GAP)
        refuse_resume(request, MHD_HTTP_GONE);
    else if (state == CURSOR_AHEAD)
        refuse_resume(request, MHD_HTTP_CONFLICT);
    else if (state >= CURSOR_ENDED || (download->consumer->needs_lease && epoch == 0))
        send_to_leader(request, download->group);
    else if (state == CURSOR_SEEKING)
        connection_pause(request->connection);
    else
        body_stream_begin(&download->body, download->consumer->needs_lease ? epoch : 0,
                          consumer_position(download->consumer));
}

static enum cursor_state write_lines(struct download *download, int64_t now_ms)
{
    struct cursor_run run;
    enum cursor_state state = consumer_peek(download->consumer, CHUNK_BYTES, now_ms, &run);
    if (state == CURSOR_DATA) {
        download->body.inside_line = run.bytes[run.size - 1] != '\n';
        body_stream_write(&download->body, run.bytes, run.size);
        consumer_advance(download->consumer, run.size, now_ms);
    }
    return state;
}

static enum cursor_state write_events(struct download *download, int64_t now_ms)
{
    /* The last chunk has left, and only this kind of peek counts it as given. */
    struct cursor_run next;
    (void)consumer_peek(download->consumer, 1, now_ms, &next);

    char bytes[CHUNK_BYTES];
    struct sse_buffer events = {bytes, 0, sizeof bytes, download->body.inside_line};
    enum cursor_state state = CURSOR_DATA;
    while (state == CURSOR_DATA && sse_has_room(&events)) {
        struct cursor_run tuple;
        struct key key;
        state = consumer_peek_tuple(download->consumer, now_ms, &tuple, &key);
        if (state == CURSOR_DATA)
            consumer_advance(download->consumer, sse_add(&events, tuple, &key), now_ms);
    }
    if (events.size == 0)
        return state;
    download->body.inside_line = events.inside_line;
    body_stream_write(&download->body, bytes, events.size);
    return CURSOR_DATA;
}

/* The cursor checks the lease for what it hands out; this does for what the socket refused then.
 * An epoch of 0 within the deadline is an orderly close, which lets consumers finish. */
static bool may_flush(const struct download *download, int64_t now_ms)
{
    if (consumer_is_cut_off(download->consumer))
        return false;
    if (!download->unsent_needs_lease)
        return true;
    int64_t epoch = group_status(download->group, now_ms).epoch;
    return now_ms < group_stop_at_ms(download->group) &&
           (epoch == 0 || epoch == download->unsent_epoch);
}

/* One chunk a turn, so that many consumers take turns. */
static void run(struct request *request)
{
    struct download *download = request->state;
    const struct socket_writer *writer = &request->connection->writer;
    if (request->status == 0) {
        choose_reply(request);
        return;
    }
    if (writer->blocked && !may_flush(download, clock_now_ms())) {
        async_abort(request);
        return;
    }
    if (!body_stream_flush(&download->body))
        return;
    download->unsent_needs_lease = false;

    int64_t now_ms = clock_now_ms();
    enum cursor_state state =
        download->body.sse ? write_events(download, now_ms) : write_lines(download, now_ms);
    if (state == CURSOR_DATA && writer->blocked) {
        download->unsent_needs_lease = download->consumer->needs_lease;
        download->unsent_epoch = group_status(download->group, now_ms).epoch;
    } else if (state == CURSOR_DATA) {
        async_schedule(request);
    } else if (state > CURSOR_ENDED) {
        async_abort(request);
    } else if (state == CURSOR_ENDED || request->http->closing) {
        body_stream_end(&download->body);
    }
}

static void on_timer(struct request *request)
{
    struct download *download = request->state;
    body_stream_keep_alive(&download->body);
}

static void release(struct request *request)
{
    const struct download *download = request->state;
    consumer_close(download->consumer, clock_now_ms());
    group_unref(download->group);
}

static const struct async_ops download_ops = {
    .run = run,
    .on_timer = on_timer,
    .release = release,
};

/* A consumer that goes is noticed at once, so its queue is never left abandoned. */
static struct cursor_queue queue_of(void *user)
{
    const struct request *request = user;
    return (struct cursor_queue){.bytes = socket_writer_queued_bytes(&request->connection->writer)};
}

static void begin_download(struct request *request, enum cursor_port port)
{
    struct cursor_request start = {
        .port = port,
        .resets = request->is_http_1_0,
        .wake = async_schedule,
        .queue = queue_of,
        .user = request,
    };
    struct download download = {.port = port};
    struct error error;
    if (!consume_start_read(request, &start, &error) ||
        !body_stream_init(&download.body, request, &error)) {
        reply_error(request, &error);
        return;
    }
    download.group = port == CURSOR_TUPLES ? lookup_group(request) : lookup_stream(request);
    if (!download.group)
        return;
    int64_t now_ms = clock_now_ms();
    download.consumer = consumer_open(request->http->app, download.group, &start, now_ms, &error);
    if (!download.consumer && error.kind == ERROR_UNAVAILABLE) {
        send_to_leader(request, download.group);
        return;
    }
    if (!download.consumer) {
        reply_error(request, &error);
        return;
    }
    struct download *state = async_begin_stream(request, &download_ops, sizeof *state, &error);
    if (!state) {
        consumer_close(download.consumer, now_ms);
        reply_error(request, &error);
        return;
    }
    *state = download;
    group_ref(download.group);
    choose_reply(request);
}

void handle_tuples(struct request *request)
{
    begin_download(request, CURSOR_TUPLES);
}

void handle_port_out(struct request *request)
{
    begin_download(request, CURSOR_OUT);
}

void handle_port_when_leader(struct request *request)
{
    begin_download(request, CURSOR_WHEN_LEADER);
}

void handle_port_when_not_leader(struct request *request)
{
    begin_download(request, CURSOR_WHEN_NOT_LEADER);
}
