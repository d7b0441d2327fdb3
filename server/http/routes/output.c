/* The routes that read a stream: `tuples`, and the ports other than `control`. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "app/hosted_group.h"
#include "base/check.h"
#include "base/clock.h"
#include "election/elector.h"
#include "http/channel.h"
#include "http/connection.h"
#include "http/events.h"
#include "http/hold.h"
#include "http/json.h"
#include "http/reply.h"
#include "http/routes/handlers.h"
#include "http/server.h"
#include "http/status.h"
#include "stream/cursor.h"

/* One write. It bounds the copy that is kept for a consumer whose socket is full. */
#define CHUNK_BYTES ((size_t)64 * 1024)

struct output {
    struct channel channel;
    struct group *group;
    struct cursor *cursor;
    enum cursor_port port;
    bool owes_leader_output; /* the wire's unsent bytes are such that only a leader may write */
    int64_t owed_epoch;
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
        hold_release(request);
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
    else if (strcmp(status.leader_url, http_url(request->http)) == 0)
        reply_problem(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                      "\"%s\" is led by \"%s\", which advertises this node's own URL, %s; unless "
                      "it has just died, give each node its own listen or advertise",
                      status.name, status.leader_id, status.leader_url);
    else
        redirect(request, &status);
}

static void refuse_resume(struct request *request, unsigned status)
{
    const struct output *output = request->state;
    struct error why;
    cursor_explain(output->cursor, &why);
    const struct stream *stream = hosted_stream(output->group);
    struct stream_stats stats = stream ? stream_stats(stream) : (struct stream_stats){0};
    cJSON *members = json_object();
    json_add_keys_held(members, &stats);
    reply_problem_with(request, status, why.text, members);
}

/* The status depends on where the cursor lands, so the headers wait for that. */
static void choose_reply(struct request *request)
{
    struct output *output = request->state;
    int64_t now_ms = clock_now_ms();
    struct cursor_run run;
    enum cursor_state state = cursor_peek(output->cursor, 1, now_ms, &run);
    int64_t epoch = group_status(output->group, now_ms).epoch;
    if (output->port != CURSOR_TUPLES)
        channel_begin(&output->channel, 0);
    else if (state == CURSOR_GAP)
        refuse_resume(request, MHD_HTTP_GONE);
    else if (state == CURSOR_AHEAD)
        refuse_resume(request, MHD_HTTP_CONFLICT);
    else if (state >= CURSOR_ENDED || epoch == 0)
        send_to_leader(request, output->group);
    else if (state == CURSOR_SEEKING)
        hold_pause(request);
    else
        channel_begin(&output->channel, epoch);
}

static enum cursor_state write_lines(struct output *output, int64_t now_ms)
{
    struct cursor_run run;
    enum cursor_state state = cursor_peek(output->cursor, CHUNK_BYTES, now_ms, &run);
    if (state == CURSOR_DATA) {
        output->channel.inside_line = run.bytes[run.size - 1] != '\n';
        channel_write(&output->channel, run.bytes, run.size);
        cursor_advance(output->cursor, run.size, now_ms);
    }
    return state;
}

static enum cursor_state write_events(struct output *output, int64_t now_ms)
{
    /* The last chunk has left, and only this kind of peek counts it as given. */
    struct cursor_run next;
    (void)cursor_peek(output->cursor, 1, now_ms, &next);

    char bytes[CHUNK_BYTES];
    struct events events = {bytes, 0, sizeof bytes, output->channel.inside_line};
    enum cursor_state state = CURSOR_DATA;
    while (state == CURSOR_DATA && events_have_room(&events)) {
        struct cursor_run tuple;
        struct key key;
        state = cursor_peek_tuple(output->cursor, now_ms, &tuple, &key);
        if (state == CURSOR_DATA)
            cursor_advance(output->cursor, events_add(&events, tuple, &key), now_ms);
    }
    if (events.size == 0)
        return state;
    output->channel.inside_line = events.inside_line;
    channel_write(&output->channel, bytes, events.size);
    return CURSOR_DATA;
}

/* The cursor checks the lease for what it hands out; this does for what the socket refused then.
 * An epoch of 0 within the deadline is an orderly close, which lets consumers finish. */
static bool may_flush(const struct output *output, int64_t now_ms)
{
    if (cursor_is_cut_off(output->cursor))
        return false;
    if (!output->owes_leader_output)
        return true;
    int64_t epoch = group_status(output->group, now_ms).epoch;
    return now_ms < group_stop_at_ms(output->group) && (epoch == 0 || epoch == output->owed_epoch);
}

/* One chunk a turn, so that many consumers take turns. */
static void run(struct request *request)
{
    struct output *output = request->state;
    const struct wire *wire = &request->connection->wire;
    if (request->status == 0) {
        choose_reply(request);
        return;
    }
    if (wire->blocked && !may_flush(output, clock_now_ms())) {
        hold_abort(request);
        return;
    }
    if (!channel_flush(&output->channel))
        return;
    output->owes_leader_output = false;

    int64_t now_ms = clock_now_ms();
    enum cursor_state state =
        output->channel.events ? write_events(output, now_ms) : write_lines(output, now_ms);
    if (state == CURSOR_DATA && wire->blocked) {
        output->owes_leader_output = output->port == CURSOR_TUPLES || output->port == CURSOR_OUT;
        output->owed_epoch = group_status(output->group, now_ms).epoch;
    } else if (state == CURSOR_DATA) {
        hold_schedule(request);
    } else if (state > CURSOR_ENDED) {
        hold_abort(request);
    } else if (state == CURSOR_ENDED || request->http->closing) {
        channel_end(&output->channel);
    }
}

static void on_timer(struct request *request)
{
    struct output *output = request->state;
    channel_keep_alive(&output->channel);
}

static void release(struct request *request)
{
    const struct output *output = request->state;
    cursor_close(output->cursor, clock_now_ms());
}

static const struct hold_ops output_ops = {
    .is_stream = true,
    .run = run,
    .on_timer = on_timer,
    .release = release,
};

static bool read_start(const struct request *request, struct cursor_request *start,
                       struct error *error)
{
    static const char *const starts[] = {"now", "oldest", NULL};
    static const struct setting from_row = {
        .name = "from", .kind = SETTING_CHOICE, .choices = starts};
    static const struct setting lossy_row = {.name = "lossy", .kind = SETTING_SWITCH};
    int from = -1;
    if (!request_value(request, &from_row, &from, error) ||
        !request_value(request, &lossy_row, &start->lossy, error))
        return false;
    if (from >= 0)
        start->from = from == 0 ? CURSOR_FROM_NOW : CURSOR_FROM_OLDEST;

    const struct url_parameter *after = url_find(&request->query, "after");
    if (after && from >= 0)
        return error_set(error, ERROR_INVALID, "give either from or after, not both");
    /* A browser reconnects to the URL that it began with, so the header is the newer of the two. */
    const char *last_event = request_header(request, "Last-Event-ID");
    if (start->port == CURSOR_TUPLES && last_event && *last_event) {
        start->after = last_event;
        start->after_size = strlen(last_event);
    } else if (after) {
        start->after = after->value;
        start->after_size = after->size;
    }
    return true;
}

/* A consumer that goes is noticed at once, so its queue is never left abandoned. */
static struct cursor_queue queue_of(void *user)
{
    const struct request *request = user;
    return (struct cursor_queue){.bytes = wire_queued_bytes(&request->connection->wire)};
}

static void open_output(struct request *request, enum cursor_port port)
{
    struct cursor_request start = {
        .port = port,
        .resets = request->is_http_1_0,
        .wake = hold_schedule,
        .queue = queue_of,
        .user = request,
    };
    struct output output = {.port = port};
    struct error error;
    if (!read_start(request, &start, &error) || !channel_init(&output.channel, request, &error)) {
        reply_error(request, &error);
        return;
    }
    output.group = status_find_group(request);
    if (!output.group)
        return;
    int64_t now_ms = clock_now_ms();
    if (port == CURSOR_TUPLES && !group_leads(output.group, now_ms)) {
        send_to_leader(request, output.group);
        return;
    }
    struct stream *stream = status_find_stream(request);
    if (!stream)
        return;
    output.cursor = cursor_open(stream, &start, now_ms, &error);
    if (!output.cursor) {
        reply_error(request, &error);
        return;
    }
    struct output *held = hold_take(request, &output_ops, sizeof *held);
    if (!held) {
        cursor_close(output.cursor, now_ms);
        return;
    }
    *held = output;
    choose_reply(request);
}

void handle_tuples(struct request *request)
{
    open_output(request, CURSOR_TUPLES);
}

void handle_port_out(struct request *request)
{
    open_output(request, CURSOR_OUT);
}

void handle_port_when_leader(struct request *request)
{
    open_output(request, CURSOR_WHEN_LEADER);
}

void handle_port_when_not_leader(struct request *request)
{
    open_output(request, CURSOR_WHEN_NOT_LEADER);
}
