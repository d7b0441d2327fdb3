#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "election/elector.h"
#include "http/async_request.h"
#include "http/body_stream.h"
#include "http/leader_status.h"
#include "http/lookup.h"
#include "http/reply.h"
#include "http/routes/handlers.h"

struct control {
    struct body_stream body;
    struct listener listener;
    struct group_status sent;
    bool has_sent;
};

/* Nothing is queued for a reader whose socket is full: it gets the latest status when it is not. */
static void send_if_changed(struct control *control)
{
    struct group_status status = group_status(control->listener.group, clock_now_ms());
    if (!body_stream_is_ready(&control->body) ||
        (control->has_sent && status_equal(&status, &control->sent)))
        return;
    control->sent = status;
    control->has_sent = true;
    char *line = status_to_line(control->body.request->http->app->elector, &status);
    char *text = NULL;
    CHECK(asprintf(&text, control->body.sse ? "data: %s\n" : "%s", line) >= 0);
    body_stream_write(&control->body, text, strlen(text));
    free(text);
    free(line);
}

static void on_event(void *user, const struct event *event)
{
    struct control *control = user;
    if (event->kind == EVENT_STATUS)
        send_if_changed(control);
}

static void run(struct request *request)
{
    struct control *control = request->state;
    if (!body_stream_flush(&control->body))
        return;
    send_if_changed(control);
    if (request->http->closing && body_stream_is_ready(&control->body))
        body_stream_end(&control->body);
}

static void on_timer(struct request *request)
{
    struct control *control = request->state;
    body_stream_keep_alive(&control->body);
}

static void release(struct request *request)
{
    struct control *control = request->state;
    elector_unlisten(request->http->app->elector, &control->listener);
}

static const struct async_ops control_ops = {
    .run = run,
    .on_timer = on_timer,
    .release = release,
};

void handle_port_control(struct request *request)
{
    struct body_stream body;
    struct error error;
    if (!body_stream_init(&body, request, &error)) {
        reply_error(request, &error);
        return;
    }
    struct group *group = lookup_group(request);
    if (!group)
        return;
    struct control *control = async_begin_stream(request, &control_ops, sizeof *control, &error);
    if (!control) {
        reply_error(request, &error);
        return;
    }
    *control = (struct control){
        .body = body, .listener = {.on_event = on_event, .user = control, .group = group}};
    elector_listen(request->http->app->elector, &control->listener);
    body_stream_begin(&control->body, body_stream_response(&control->body));
}
