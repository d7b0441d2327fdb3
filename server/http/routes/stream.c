/* `stream`: a group's output on any node, through takeovers. */
#include "app/subscriber/subscriber.h"
#include "base/clock.h"
#include "election/elector.h"
#include "http/lookup.h"
#include "http/reply.h"
#include "http/routes/download.h"
#include "http/routes/handlers.h"

static void choose_reply(struct request *request, struct download *download)
{
    struct cursor_run run;
    enum cursor_state state = consumer_peek(download->consumer, 1, clock_now_ms(), &run);
    if (state == CURSOR_SEEKING) {
        connection_pause(request->connection);
    } else if (state < CURSOR_ENDED) {
        download_accept(download);
    } else if (state >= CURSOR_GAP) {
        download_refuse_resume(download, state);
    } else {
        struct error why;
        consumer_explain(download->consumer, &why);
        reply_error(request, &why);
    }
}

/* A node that is not ready may only have yet to hear of it. */
static bool is_unknown(const struct request *request)
{
    const struct elector *elector = request->http->app->elector;
    const struct group *group = elector_find(elector, request->group);
    int64_t now_ms = clock_now_ms();
    return !(group && group_status(group, now_ms).known) && elector_is_ready(elector, now_ms);
}

void handle_stream(struct request *request)
{
    static const struct setting follow_row = {.name = "follow", .kind = SETTING_SWITCH};
    struct download download = {.choose_reply = choose_reply, .counts_twice = true};
    struct cursor_request start;
    if (!download_prepare(request, CURSOR_TUPLES, &download, &start))
        return;
    /* This route is for use behind proxies, which close a connection that is silent. */
    if (!url_find(&request->query, "keepalive"))
        download.body.keepalive_ms = BODY_STREAM_KEEPALIVE_MS;
    bool follows = true;
    struct error error;
    if (!request_value(request, &follow_row, &follows, &error)) {
        reply_error(request, &error);
        return;
    }
    /* A page that is opened before the group's first candidate could never try again. */
    if (!download.body.sse && is_unknown(request)) {
        lookup_reply_unknown(request);
        return;
    }
    download.consumer =
        subscriber_open(request->http->app, request->group, &start, follows, &error);
    if (!download.consumer)
        reply_error(request, &error);
    else if (!download_begin(request, &download, &error))
        body_stream_reply_later(request, &error);
}
