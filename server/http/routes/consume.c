/* The routes that read a stream: `tuples`, and the ports other than `control`. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "election/elector.h"
#include "http/async_request.h"
#include "http/leader_status.h"
#include "http/lookup.h"
#include "http/reply.h"
#include "http/routes/download.h"
#include "http/routes/handlers.h"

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

/* The status depends on where the cursor lands, so the headers wait for that. */
static void choose_reply(struct request *request, struct download *download)
{
    struct consumer *consumer = download->consumer;
    struct cursor_run run;
    enum cursor_state state = consumer_peek(consumer, 1, clock_now_ms(), &run);
    bool is_port = download->port != CURSOR_TUPLES;
    if (!is_port && state >= CURSOR_GAP)
        download_refuse_resume(download, state);
    else if (!is_port &&
             (state >= CURSOR_ENDED || (consumer->needs_lease && consumer_epoch(consumer) == 0)))
        send_to_leader(request, download->group);
    else if (!is_port && state == CURSOR_SEEKING)
        connection_pause(request->connection);
    else
        download_accept(download);
}

static void begin_download(struct request *request, enum cursor_port port)
{
    struct download download = {.choose_reply = choose_reply};
    struct cursor_request start;
    if (!download_prepare(request, port, &download, &start))
        return;
    download.group = port == CURSOR_TUPLES ? lookup_group(request) : lookup_stream(request);
    if (!download.group)
        return;
    struct error error;
    download.consumer =
        consumer_open(request->http->app, download.group, &start, clock_now_ms(), &error);
    if (!download.consumer && error.kind == ERROR_UNAVAILABLE)
        send_to_leader(request, download.group);
    else if (!download.consumer || !download_begin(request, &download, &error))
        reply_error(request, &error);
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
