#include "cli/tail/transfer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "follow/line_buffer.h"

#define RECEIVE_BYTES 262144L
#define POLL_MS 100
#define KEEPALIVES_MISSED 3
#define HEAD_WAIT_MAX_MS 120000

struct transfer {
    struct tail *tail;
    const struct leader *leader;
    CURLM *multi;
    struct error *error;
    bool failed; /* with `error`, in a callback of libcurl */

    struct follow_reply reply; /* its status is 0 until the headers are complete */
    bool streaming;
    struct line_buffer lines;
    int64_t heard_ms;
    int64_t seen_ms; /* see follower_on_delivered() */
};

static bool begin_stream(struct transfer *transfer)
{
    struct tail *tail = transfer->tail;
    if (!follower_on_stream(tail->follower, &transfer->reply, transfer->error))
        return false;
    transfer->streaming = true;
    /* Otherwise a run that ends before its first tuple would leave the next to start anew. */
    const struct resume_point *point = follower_resume_point(tail->follower);
    return point->key.type != KEY_NONE || point->position < 0 ||
           printer_record(&tail->printer, point, transfer->error);
}

static size_t on_header(char *line, size_t unit, size_t count, void *user)
{
    struct transfer *transfer = user;
    struct follow_reply *reply = &transfer->reply;
    size_t size = unit * count;
    long status = 0;
    curl_easy_getinfo(transfer->tail->api.curl, CURLINFO_RESPONSE_CODE, &status);
    if (reply->status != 0 || !follow_reply_add_header(reply, line, size) || status < 200)
        return size;
    reply->status = status;
    transfer->tail->head_wait_ms = 0;
    transfer->heard_ms = clock_now_ms();
    transfer->failed = status < 300 && !begin_stream(transfer);
    return transfer->failed ? 0 : size;
}

static size_t on_body(char *bytes, size_t unit, size_t count, void *user)
{
    struct transfer *transfer = user;
    size_t size = unit * count;
    transfer->heard_ms = clock_now_ms();
    if (transfer->streaming) {
        transfer->failed = !line_buffer_add(&transfer->lines, bytes, size, transfer->error);
        return transfer->failed ? 0 : size;
    }
    return follow_reply_add_body(&transfer->reply, bytes, size) ? size : 0;
}

static void set_request(struct transfer *transfer, const char *query)
{
    CURL *curl = transfer->tail->api.curl;
    char rest[sizeof "/stream?follow=false&" + FOLLOW_QUERY_SIZE];
    /* tail follows takeovers itself, since it has to know whose position it counts. */
    snprintf(rest, sizeof rest, "%s%s",
             transfer->tail->has_urls ? "/stream?follow=false&" : "/tuples?", query);
    char *url = node_api_url(transfer->leader->url, "/groups/", transfer->tail->finder.group, rest);
    api_client_renew_token(&transfer->tail->api);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    free(url);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, RECEIVE_BYTES);
}

/* What was printed is recorded even if the rest could not be. */
static bool print_lines(struct transfer *transfer)
{
    struct tail *tail = transfer->tail;
    struct line_buffer *lines = &transfer->lines;
    if (lines->whole_size == 0)
        return true;
    size_t size = 0;
    bool printed =
        printer_print(&tail->printer, lines->bytes, lines->whole_size,
                      follower_leader(tail->follower)->options.format, &size, transfer->error);
    struct error *error = printed ? transfer->error : NULL;
    bool recorded =
        size == 0 ||
        (follower_on_delivered(tail->follower, lines->bytes, size, transfer->seen_ms, error) &&
         printer_record(&tail->printer, follower_resume_point(tail->follower), error));
    line_buffer_drop_whole(lines);
    return printed && recorded;
}

/* The database is asked only when the leader is silent. */
static bool is_replaced(const struct transfer *transfer)
{
    struct leader present;
    struct error ignored;
    return finder_ask(&transfer->tail->finder, &present, &ignored) == FINDER_FOUND &&
           present.epoch != transfer->leader->epoch;
}

/* With --url there is nobody to ask. A node that is well keeps its stream alive, but holds the head
 * back while the leader waits for our key, for a `period` that we do not know. So each wait for a
 * head that has been in vain makes the next one longer, until any node answers. */
static enum follow_silence judge_silence(const struct transfer *transfer, int64_t silent_ms)
{
    struct tail *tail = transfer->tail;
    if (!tail->has_urls)
        return follower_judge_silence(transfer->leader, silent_ms);
    int64_t limit_ms = KEEPALIVES_MISSED * follower_keepalive_ms(transfer->leader);
    if (silent_ms <= limit_ms + tail->head_wait_ms)
        return FOLLOW_SILENCE_USUAL;
    if (transfer->reply.status == 0)
        tail->head_wait_ms = time_min(tail->head_wait_ms + silent_ms, HEAD_WAIT_MAX_MS);
    return FOLLOW_SILENCE_TOO_LONG;
}

/* Fails with ERROR_UNAVAILABLE where trying again may work. */
static bool receive(struct transfer *transfer)
{
    const struct leader *leader = transfer->leader;
    CURLM *multi = transfer->multi;
    int64_t keepalive_ms = follower_keepalive_ms(leader);
    int64_t asked_ms = TIME_LONG_AGO;
    for (int running = 1; !printer_is_done(); curl_multi_poll(multi, NULL, 0, POLL_MS, NULL)) {
        curl_multi_perform(multi, &running);
        /* Before printing, since time spent on a slow reader is not the leader's silence. */
        int64_t now_ms = clock_now_ms();
        int64_t silent_ms = now_ms - transfer->heard_ms;
        int waiting = 0;
        if (running && curl_multi_poll(multi, NULL, 0, 0, &waiting) == CURLM_OK && waiting == 0)
            transfer->seen_ms = now_ms;
        if (transfer->failed || !print_lines(transfer))
            return false;
        transfer->heard_ms += clock_now_ms() - now_ms;
        if (!running) {
            const CURLMsg *message = curl_multi_info_read(multi, &waiting);
            return !message || message->data.result == CURLE_OK || transfer->reply.status >= 300 ||
                   api_client_transfer_error(&transfer->tail->api, message->data.result,
                                             transfer->error);
        }
        enum follow_silence silence = judge_silence(transfer, silent_ms);
        if (silence == FOLLOW_SILENCE_TOO_LONG)
            return error_set(transfer->error, ERROR_UNAVAILABLE, "%s has gone silent", leader->url);
        if (silence == FOLLOW_SILENCE_SUSPECT && now_ms - asked_ms >= keepalive_ms / 2) {
            if (is_replaced(transfer))
                break;
            asked_ms = clock_now_ms();
        }
    }
    return true;
}

static bool conclude(const struct transfer *transfer, bool ended, struct error *error)
{
    struct follower *follower = transfer->tail->follower;
    if (ended && transfer->reply.status >= 300) {
        node_api_reply_error(transfer->reply.status, transfer->reply.body, error);
        return follower_on_refusal(follower, &transfer->reply, error);
    }
    if (!ended && error->kind == ERROR_INVALID)
        return error_set(error, ERROR_REFUSED, "the leader advertises %s: %s",
                         transfer->leader->url, error->text);
    if (!ended && error->kind == ERROR_UNAVAILABLE)
        follower_on_obstacle(follower, FOLLOW_LEADER_UNREADABLE, error);
    return ended || error->kind == ERROR_UNAVAILABLE;
}

bool transfer_run(struct tail *tail, const struct leader *leader, struct error *error)
{
    char query[FOLLOW_QUERY_SIZE];
    int64_t now_ms = clock_now_ms();
    if (!follower_begin(tail->follower, leader, now_ms, query, error))
        return false;
    struct transfer transfer = {
        .tail = tail,
        .leader = leader,
        .multi = check_alloc(curl_multi_init()),
        .error = error,
        .heard_ms = now_ms,
        .seen_ms = now_ms,
    };
    follow_reply_reset(&transfer.reply);
    set_request(&transfer, query);
    curl_multi_add_handle(transfer.multi, tail->api.curl);
    bool goes_on = conclude(&transfer, receive(&transfer), error);
    curl_multi_remove_handle(transfer.multi, tail->api.curl);
    curl_multi_cleanup(transfer.multi);
    free(transfer.lines.bytes);
    return goes_on;
}
