#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "app/hosted_group.h"
#include "app/node_client.h"
#include "app/subscriber/attempt.h"
#include "app/subscriber/source.h"
#include "base/clock.h"
#include "client/node_api.h"
#include "stream/document.h"

#define CONNECT_TIMEOUT_MS 3000

static void wake(const struct subscriber *subscriber)
{
    subscriber->client.wake(subscriber->client.user);
}

static void on_done(void *user, int status, const struct error *error)
{
    struct subscriber *subscriber = user;
    (void)status;
    leader_link_remove_call(subscriber->member.link, subscriber->call);
    subscriber->call = NULL;
    subscriber->call_has_ended = true;
    subscriber->call_error = error ? *error : (struct error){0};
    wake(subscriber);
}

static void stop_call(struct subscriber *subscriber, const struct error *error)
{
    http_call_cancel(subscriber->call);
    on_done(subscriber, 0, error);
}

static void on_header(void *user, const char *line, size_t size)
{
    struct subscriber *subscriber = user;
    struct follow_reply *reply = &subscriber->reply;
    int status = http_call_status(subscriber->call);
    if (reply->status != 0 || !follow_reply_add_header(reply, line, size) || status < 200)
        return;
    reply->status = status;
    subscriber->heard_ms = clock_now_ms();
    struct error error;
    if (status < 300 && !attempt_begin_stream(subscriber, subscriber->heard_ms, &error))
        stop_call(subscriber, &error);
    wake(subscriber);
}

static bool on_data(void *user, const char *bytes, size_t size)
{
    struct subscriber *subscriber = user;
    const struct line_buffer *lines = &subscriber->lines;
    subscriber->heard_ms = clock_now_ms();
    if (!subscriber->streaming) {
        if (!follow_reply_add_body(&subscriber->reply, bytes, size))
            stop_call(subscriber, NULL);
        return true;
    }
    bool is_in_long_line = subscriber->reserved_bytes > 0 && lines->whole_size == 0;
    subscriber->call_is_paused =
        subscriber->ready > 0 || (lines->size >= SUBSCRIBER_BATCH_BYTES && !is_in_long_line);
    struct error error;
    if (!subscriber->call_is_paused && !line_buffer_add(&subscriber->lines, bytes, size, &error))
        stop_call(subscriber, &error);
    if (subscriber->call_is_paused || lines->whole_size > 0)
        wake(subscriber);
    return !subscriber->call_is_paused;
}

/* The leader's reply says what its key is. One of the first release is taken to be like us. */
static struct leader describe_leader(const struct subscriber *subscriber, const struct group *group,
                                     const struct group_status *status)
{
    const struct settings *settings = subscriber->app->settings;
    const struct stream *stream = hosted_stream(group);
    struct stream_options options = stream_options_in_effect(
        stream ? stream_options(stream) : &settings_group(settings, subscriber->group)->stream);
    struct leader leader = {.epoch = status->leader_epoch,
                            .lease_ms = settings->lease_ms,
                            .options = options,
                            .key_is_assumed = true};
    snprintf(leader.url, sizeof leader.url, "%s", status->leader_url);
    return leader;
}

static void start_call(struct subscriber *subscriber, const struct leader *leader, int64_t now_ms)
{
    char rest[sizeof "/tuples?" + FOLLOW_QUERY_SIZE] = "/tuples?";
    struct error error;
    if (!follower_begin(subscriber->follower, leader, now_ms, rest + strlen(rest), &error)) {
        attempt_end_subscriber(subscriber, CURSOR_CUT_OFF, &error);
        return;
    }
    char *url = node_api_url(leader->url, "/groups/", subscriber->group, rest);
    struct http_call_config config = {.url = url,
                                      .connect_timeout_ms = CONNECT_TIMEOUT_MS,
                                      .own_connection = true,
                                      .on_header = on_header,
                                      .on_data = on_data,
                                      .on_done = on_done,
                                      .user = subscriber};
    follow_reply_reset(&subscriber->reply);
    subscriber->heard_ms = now_ms;
    subscriber->call = node_client_call(subscriber->app->node_client, TOKEN_TO_READ, config);
    leader_link_add_call(subscriber->member.link, subscriber->call);
    free(url);
    attempt_wake_after(subscriber, follower_keepalive_ms(leader));
}

void remote_source_open(struct subscriber *subscriber, int64_t now_ms)
{
    const struct group *group = leader_link_group(subscriber->member.link);
    struct group_status status = group ? group_status(group, now_ms) : (struct group_status){0};
    bool is_ours = status.state > GROUP_STANDBY && hosted_stream(group);
    struct error why;
    if (!status.leader_id || is_ours) {
        error_set(&why, ERROR_UNAVAILABLE, "\"%s\" has no leader at the moment", subscriber->group);
        subscriber->seeks_until_ms = now_ms;
        attempt_retry(subscriber, &why, now_ms);
    } else if (!status.leader_url) {
        error_set(&why, ERROR_UNAVAILABLE, "\"%s\" is led by \"%s\", which does not serve HTTP",
                  subscriber->group, status.leader_id);
        leader_link_note_failure(subscriber->member.link, NULL, &why, false, now_ms);
        attempt_retry(subscriber, &why, now_ms);
    } else if (leader_link_take_turn(&subscriber->member)) {
        struct leader leader = describe_leader(subscriber, group, &status);
        start_call(subscriber, &leader, now_ms);
    } else {
        attempt_wake_after(subscriber, TIME_NEVER);
    }
}

/* The fault is not the client's, and it can be mended, so the client stays. */
static void fail(struct subscriber *subscriber, struct error why, bool is_usual, int64_t now_ms)
{
    const char *url = follower_leader(subscriber->follower)->url;
    leader_link_note_failure(subscriber->member.link, url, &why, is_usual, now_ms);
    error_prefix(&why, "cannot reach the leader at %s", url);
    if (!is_usual)
        subscriber->seeks_until_ms = now_ms;
    attempt_retry(subscriber, &why, now_ms);
}

static void on_refusal(struct subscriber *subscriber, int64_t now_ms)
{
    const struct follow_reply *reply = &subscriber->reply;
    struct error why;
    node_api_reply_error(reply->status, reply->body, &why);
    bool from_node = follow_reply_has_type(reply, FOLLOW_PROBLEM_TYPE);
    bool has_key = follower_resume_point(subscriber->follower)->key.type != KEY_NONE;
    if (from_node && (reply->status == 410 || (reply->status == 409 && has_key))) {
        (void)document_key(reply->body, reply->body_size, "oldest_key", &subscriber->oldest_key);
        (void)document_key(reply->body, reply->body_size, "newest_key", &subscriber->newest_key);
        attempt_on_gap(subscriber, reply->status == 410 ? CURSOR_GAP : CURSOR_AHEAD, &why, now_ms);
    } else if (!from_node || reply->status != 400) {
        fail(subscriber, why, reply->status == 307 || reply->status == 503, now_ms);
    } else if (follower_on_refusal(subscriber->follower, reply, &why)) {
        /* The leader is older, and the follower now asks it for less. */
        attempt_close_source(subscriber);
        wake(subscriber);
    } else {
        why.kind = ERROR_INVALID;
        attempt_end_subscriber(subscriber, CURSOR_CUT_OFF, &why);
    }
}

static void conclude(struct subscriber *subscriber, int64_t now_ms)
{
    struct error why = subscriber->call_error;
    if (subscriber->reply.status >= 300) {
        on_refusal(subscriber, now_ms);
    } else if (!subscriber->streaming) {
        fail(subscriber, why, false, now_ms);
    } else if (why.kind == ERROR_LIMIT || why.kind == ERROR_MEMORY) {
        attempt_end_subscriber(subscriber, CURSOR_CUT_OFF, &why);
    } else {
        error_set(&why, ERROR_UNAVAILABLE, "the leader's output has ended");
        attempt_retry(subscriber, &why, now_ms);
    }
}

static void watch_silence(struct subscriber *subscriber, int64_t now_ms)
{
    const struct leader *leader = follower_leader(subscriber->follower);
    int64_t epoch = group_status(leader_link_group(subscriber->member.link), now_ms).leader_epoch;
    enum follow_silence silence = follower_judge_silence(leader, now_ms - subscriber->heard_ms);
    struct error why;
    if (silence == FOLLOW_SILENCE_USUAL ||
        (silence == FOLLOW_SILENCE_SUSPECT && (epoch == 0 || epoch == leader->epoch))) {
        attempt_wake_after(subscriber, follower_keepalive_ms(leader));
        return;
    }
    error_set(&why, ERROR_UNAVAILABLE, "%s has gone silent", leader->url);
    if (epoch == leader->epoch)
        fail(subscriber, why, false, now_ms);
    else
        attempt_retry(subscriber, &why, now_ms);
}

void remote_source_step(struct subscriber *subscriber, int64_t now_ms)
{
    if (subscriber->call_has_ended) {
        conclude(subscriber, now_ms);
    } else if (!subscriber->call_is_paused) {
        watch_silence(subscriber, now_ms);
    } else if (attempt_make_room(subscriber, now_ms)) {
        /* The time spent on a slow client was not the leader's silence. */
        subscriber->heard_ms = now_ms;
        subscriber->call_is_paused = false;
        http_call_resume(subscriber->call);
        attempt_wake_after(subscriber,
                           follower_keepalive_ms(follower_leader(subscriber->follower)));
    }
}
