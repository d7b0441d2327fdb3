#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "election/elector.h"
#include "http/channel.h"
#include "http/hold.h"
#include "http/reply.h"
#include "http/routes/handlers.h"
#include "http/server.h"
#include "http/status.h"

struct control {
    struct channel channel;
    struct listener listener;
    const struct group *group;
    struct group_status sent;
    bool has_sent;
};

/* Nothing is queued for a reader whose socket is full: it gets the latest status when it is not. */
static void send_news(struct control *control)
{
    struct group_status status = group_status(control->group, clock_now_ms());
    if (!channel_is_ready(&control->channel) ||
        (control->has_sent && status_equal(&status, &control->sent)))
        return;
    control->sent = status;
    control->has_sent = true;
    char *line = status_to_line(control->channel.request->http->app->elector, &status);
    char *text = NULL;
    CHECK(asprintf(&text, control->channel.events ? "data: %s\n" : "%s", line) >= 0);
    channel_write(&control->channel, text, strlen(text));
    free(text);
    free(line);
}

static void on_event(void *user, const struct event *event)
{
    struct control *control = user;
    if (event->kind == EVENT_STATUS && event->group == control->group)
        send_news(control);
}

static void run(struct request *request)
{
    struct control *control = request->state;
    if (!channel_flush(&control->channel))
        return;
    send_news(control);
    if (request->http->closing && channel_is_ready(&control->channel))
        channel_end(&control->channel);
}

static void on_timer(struct request *request)
{
    struct control *control = request->state;
    channel_keep_alive(&control->channel);
}

static void release(struct request *request)
{
    struct control *control = request->state;
    elector_unlisten(request->http->app->elector, &control->listener);
}

static const struct hold_ops control_ops = {
    .is_stream = true,
    .run = run,
    .on_timer = on_timer,
    .release = release,
};

void handle_port_control(struct request *request)
{
    struct channel channel;
    struct error error;
    if (!channel_init(&channel, request, &error)) {
        reply_error(request, &error);
        return;
    }
    const struct group *group = status_find_group(request);
    struct control *control = group ? hold_take(request, &control_ops, sizeof *control) : NULL;
    if (!control)
        return;
    *control = (struct control){
        .channel = channel, .listener = {.on_event = on_event, .user = control}, .group = group};
    elector_listen(request->http->app->elector, &control->listener);
    channel_begin(&control->channel, 0);
}
