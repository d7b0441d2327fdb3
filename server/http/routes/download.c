#include "http/routes/download.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "election/elector.h"
#include "http/async_request.h"
#include "http/reply.h"
#include "http/routes/consume_start.h"
#include "http/routes/output_headers.h"
#include "http/sse.h"
#include "json/json.h"

/* One write. It bounds the copy that is kept for a consumer whose socket is full. */
#define CHUNK_BYTES ((size_t)64 * 1024)

void download_accept(struct download *download)
{
    struct MHD_Response *response = body_stream_response(&download->body);
    if (download->port == CURSOR_TUPLES)
        output_headers_add(response, download->consumer);
    body_stream_begin(&download->body, response);
}

static cJSON *held_keys_to_json(const struct consumer *consumer)
{
    struct key oldest;
    struct key newest;
    consumer_held_keys(consumer, &oldest, &newest);
    cJSON *members = json_object();
    char key[KEY_JSON_SIZE];
    json_add(members, "oldest_key", cJSON_CreateRaw(key_to_json(&oldest, key)));
    json_add(members, "newest_key", cJSON_CreateRaw(key_to_json(&newest, key)));
    return members;
}

void download_refuse_resume(struct download *download, enum cursor_state state)
{
    struct error why;
    consumer_explain(download->consumer, &why);
    reply_problem_with(download->body.request,
                       state == CURSOR_GAP ? MHD_HTTP_GONE : MHD_HTTP_CONFLICT, why.text,
                       held_keys_to_json(download->consumer));
}

/* A reader of events cannot tell a broken body from a finished one. */
static void write_gap_event(struct download *download)
{
    struct error why;
    consumer_explain(download->consumer, &why);
    cJSON *members = held_keys_to_json(download->consumer);
    json_add_text(members, "detail", why.text);
    char *data = json_print(members, "");
    char *event = NULL;
    CHECK(asprintf(&event, "event: gap\ndata: %s\n\n", data) > 0);
    body_stream_write(&download->body, event, strlen(event));
    download->gap_told = true;
    free(event);
    free(data);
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
        download->choose_reply(request, download);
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
        if (download->unsent_needs_lease)
            download->unsent_epoch = group_status(download->group, now_ms).epoch;
    } else if (state == CURSOR_DATA) {
        async_schedule(request);
    } else if (state == CURSOR_ENDED || download->gap_told ||
               (state < CURSOR_ENDED && request->http->closing)) {
        body_stream_end(&download->body);
    } else if (state == CURSOR_GAP && download->body.sse && !download->body.inside_line) {
        write_gap_event(download);
        async_schedule(request);
    } else if (state > CURSOR_ENDED) {
        async_abort(request);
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
    request->http->connection_count -= download->counts_twice;
    if (download->group)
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

bool download_prepare(struct request *request, enum cursor_port port, struct download *download,
                      struct cursor_request *start)
{
    *start = (struct cursor_request){
        .port = port,
        .resets = request->is_http_1_0,
        .wake = async_schedule,
        .queue = queue_of,
        .user = request,
    };
    download->port = port;
    struct error error;
    return (consume_start_read(request, start, &error) &&
            body_stream_init(&download->body, request, &error)) ||
           reply_error(request, &error);
}

bool download_begin(struct request *request, const struct download *download, struct error *error)
{
    struct download *state = async_begin_stream(request, &download_ops, sizeof *state, error);
    if (!state) {
        consumer_close(download->consumer, clock_now_ms());
        return false;
    }
    *state = *download;
    request->http->connection_count += download->counts_twice;
    if (download->group)
        group_ref(download->group);
    download->choose_reply(request, state);
    return true;
}
