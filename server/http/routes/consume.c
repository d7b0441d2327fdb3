/* The routes that read a stream: `tuples`, and the ports other than `control`. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "app/hosted_group.h"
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
#include "stream/cursor.h"
#include "json/json.h"

/* One write. It bounds the copy that is kept for a consumer whose socket is full. */
#define CHUNK_BYTES ((size_t)64 * 1024)

struct consumer {
    struct body_stream body;
    struct group *group;
    struct cursor *cursor;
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
    if (!status.leader_id)
        reply_problem(request, MHD_HTTP_SERVICE_UNAVAILABLE, "\"%s\" has no leader at the moment",
                      status.name);
    else if (!status.leader_url)
        reply_problem(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                      "\"%s\" is led by \"%s\", which does not serve HTTP", status.name,
                      status.leader_id);
    else if (strcmp(status.leader_url, request->http->url) == 0)
        reply_problem(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                      "\"%s\" is led by \"%s\", which advertises this node's own URL, %s; unless "
                      "it has just died, give each node its own listen or advertise",
                      status.name, status.leader_id, status.leader_url);
    else
        redirect(request, &status);
}

static void refuse_resume(struct request *request, unsigned status)
{
    const struct consumer *consumer = request->state;
    struct error why;
    cursor_explain(consumer->cursor, &why);
    const struct stream *stream = hosted_stream(consumer->group);
    struct stream_stats stats = stream ? stream_stats(stream) : (struct stream_stats){0};
    cJSON *members = json_object();
    char key[KEY_JSON_SIZE];
    json_add(members, "oldest_key", cJSON_CreateRaw(key_to_json(&stats.oldest_key, key)));
    json_add(members, "newest_key", cJSON_CreateRaw(key_to_json(&stats.newest_key, key)));
    reply_problem_with(request, status, why.text, members);
}

/* The status depends on where the cursor lands, so the headers wait for that. */
static void choose_reply(struct request *request)
{
    struct consumer *consumer = request->state;
    int64_t now_ms = clock_now_ms();
    struct cursor_run run;
    enum cursor_state state = cursor_peek(consumer->cursor, 1, now_ms, &run);
    int64_t epoch = group_status(consumer->group, now_ms).epoch;
    if (consumer->port != CURSOR_TUPLES)
        body_stream_begin(&consumer->body, 0, 0);
    else if (state == CURSOR_GAP)
        refuse_resume(request, MHD_HTTP_GONE);
    else if (state == CURSOR_AHEAD)
        refuse_resume(request, MHD_HTTP_CONFLICT);
    else if (state >= CURSOR_ENDED || epoch == 0)
        send_to_leader(request, consumer->group);
    else if (state == CURSOR_SEEKING)
        connection_pause(request->connection);
    else
        body_stream_begin(&consumer->body, epoch, cursor_position(consumer->cursor));
}

static enum cursor_state write_lines(struct consumer *consumer, int64_t now_ms)
{
    struct cursor_run run;
    enum cursor_state state = cursor_peek(consumer->cursor, CHUNK_BYTES, now_ms, &run);
    if (state == CURSOR_DATA) {
        consumer->body.inside_line = run.bytes[run.size - 1] != '\n';
        body_stream_write(&consumer->body, run.bytes, run.size);
        cursor_advance(consumer->cursor, run.size, now_ms);
    }
    return state;
}

static enum cursor_state write_events(struct consumer *consumer, int64_t now_ms)
{
    /* The last chunk has left, and only this kind of peek counts it as given. */
    struct cursor_run next;
    (void)cursor_peek(consumer->cursor, 1, now_ms, &next);

    char bytes[CHUNK_BYTES];
    struct sse_buffer events = {bytes, 0, sizeof bytes, consumer->body.inside_line};
    enum cursor_state state = CURSOR_DATA;
    while (state == CURSOR_DATA && sse_has_room(&events)) {
        struct cursor_run tuple;
        struct key key;
        state = cursor_peek_tuple(consumer->cursor, now_ms, &tuple, &key);
        if (state == CURSOR_DATA)
            cursor_advance(consumer->cursor, sse_add(&events, tuple, &key), now_ms);
    }
    if (events.size == 0)
        return state;
    consumer->body.inside_line = events.inside_line;
    body_stream_write(&consumer->body, bytes, events.size);
    return CURSOR_DATA;
}

/* The cursor checks the lease for what it hands out; this does for what the socket refused then.
 * An epoch of 0 within the deadline is an orderly close, which lets consumers finish. */
static bool may_flush(const struct consumer *consumer, int64_t now_ms)
{
    if (cursor_is_cut_off(consumer->cursor))
        return false;
    if (!consumer->unsent_needs_lease)
        return true;
    int64_t epoch = group_status(consumer->group, now_ms).epoch;
    return now_ms < group_stop_at_ms(consumer->group) &&
           (epoch == 0 || epoch == consumer->unsent_epoch);
}

/* One chunk a turn, so that many consumers take turns. */
static void run(struct request *request)
{
    struct consumer *consumer = request->state;
    const struct socket_writer *writer = &request->connection->writer;
    if (request->status == 0) {
        choose_reply(request);
        return;
    }
    if (writer->blocked && !may_flush(consumer, clock_now_ms())) {
        async_abort(request);
        return;
    }
    if (!body_stream_flush(&consumer->body))
        return;
    consumer->unsent_needs_lease = false;

    int64_t now_ms = clock_now_ms();
    enum cursor_state state =
        consumer->body.sse ? write_events(consumer, now_ms) : write_lines(consumer, now_ms);
    if (state == CURSOR_DATA && writer->blocked) {
        consumer->unsent_needs_lease =
            consumer->port == CURSOR_TUPLES || consumer->port == CURSOR_OUT;
        consumer->unsent_epoch = group_status(consumer->group, now_ms).epoch;
    } else if (state == CURSOR_DATA) {
        async_schedule(request);
    } else if (state > CURSOR_ENDED) {
        async_abort(request);
    } else if (state == CURSOR_ENDED || request->http->closing) {
        body_stream_end(&consumer->body);
    }
}

static void on_timer(struct request *request)
{
    struct consumer *consumer = request->state;
    body_stream_keep_alive(&consumer->body);
}

static void release(struct request *request)
{
    const struct consumer *consumer = request->state;
    cursor_close(consumer->cursor, clock_now_ms());
    group_unref(consumer->group);
}

static const struct async_ops consumer_ops = {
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

static void open_consumer(struct request *request, enum cursor_port port)
{
    struct cursor_request start = {
        .port = port,
        .resets = request->is_http_1_0,
        .wake = async_schedule,
        .queue = queue_of,
        .user = request,
    };
    struct consumer consumer = {.port = port};
    struct error error;
    if (!consume_start_read(request, &start, &error) ||
        !body_stream_init(&consumer.body, request, &error)) {
        reply_error(request, &error);
        return;
    }
    consumer.group = lookup_group(request);
    if (!consumer.group)
        return;
    int64_t now_ms = clock_now_ms();
    if (port == CURSOR_TUPLES && !group_leads(consumer.group, now_ms)) {
        send_to_leader(request, consumer.group);
        return;
    }
    struct stream *stream = lookup_stream(request);
    if (!stream)
        return;
    consumer.cursor = cursor_open(stream, &start, now_ms, &error);
    if (!consumer.cursor) {
        reply_error(request, &error);
        return;
    }
    struct consumer *state = async_begin_stream(request, &consumer_ops, sizeof *state, &error);
    if (!state) {
        cursor_close(consumer.cursor, now_ms);
        reply_error(request, &error);
        return;
    }
    *state = consumer;
    group_ref(consumer.group);
    choose_reply(request);
}

void handle_tuples(struct request *request)
{
    open_consumer(request, CURSOR_TUPLES);
}

void handle_port_out(struct request *request)
{
    open_consumer(request, CURSOR_OUT);
}

void handle_port_when_leader(struct request *request)
{
    open_consumer(request, CURSOR_WHEN_LEADER);
}

void handle_port_when_not_leader(struct request *request)
{
    open_consumer(request, CURSOR_WHEN_NOT_LEADER);
}
