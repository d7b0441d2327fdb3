#include <string.h>

#include "app/consumer.h"
#include "app/hosted_group.h"
#include "app/subscriber/attempt.h"
#include "app/subscriber/source.h"
#include "base/clock.h"

#define JOURNAL_SEARCH_MS 5000

/* What the subscriber holds has not reached the client either. */
static struct cursor_queue queue_of(void *user)
{
    const struct subscriber *subscriber = user;
    struct cursor_queue queue = subscriber->client.queue(subscriber->client.user);
    queue.bytes += subscriber->lines.size - subscriber->taken;
    return queue;
}

static void wake(void *user)
{
    const struct subscriber *subscriber = user;
    subscriber->client.wake(subscriber->client.user);
}

/* A node that is no candidate has to ask the database whether there is a journal. It does so at
 * first, and then only while there is no leader, who would serve a journal too. */
static bool may_be_here(struct subscriber *subscriber, const struct group *group, int64_t now_ms)
{
    if (hosted_stream(group))
        return true;
    if (subscriber->journal_asked_ms != TIME_LONG_AGO &&
        (group_status(group, now_ms).leader_id ||
         now_ms < subscriber->journal_asked_ms + JOURNAL_SEARCH_MS))
        return false;
    subscriber->journal_asked_ms = now_ms;
    return true;
}

bool local_source_open(struct subscriber *subscriber, int64_t now_ms)
{
    const struct group *group = leader_link_group(subscriber->member.link);
    if (!group || !may_be_here(subscriber, group, now_ms))
        return false;
    struct cursor_request request = {.port = CURSOR_TUPLES,
                                     .resets = subscriber->client.resets,
                                     .wake = wake,
                                     .queue = queue_of,
                                     .user = subscriber};
    follower_write_request(subscriber->follower, &request, subscriber->after);
    struct error error;
    subscriber->local = consumer_open(subscriber->app, group, &request, now_ms, &error);
    if (!subscriber->local && error.kind != ERROR_INVALID)
        return false;
    if (!subscriber->local) {
        attempt_end_subscriber(subscriber, CURSOR_CUT_OFF, &error);
        return true;
    }
    follow_reply_reset(&subscriber->reply);
    follower_set_leader(
        subscriber->follower,
        &(struct leader){.epoch = consumer_epoch(subscriber->local), .url = "this node"});
    return true;
}

static bool begin_stream(struct subscriber *subscriber, int64_t now_ms, struct error *error)
{
    struct follow_reply *reply = &subscriber->reply;
    reply->status = 200;
    strcpy(reply->content_type, FOLLOW_LINES_TYPE);
    reply->epoch = consumer_epoch(subscriber->local);
    reply->position = consumer_position(subscriber->local);
    reply->options = *consumer_options(subscriber->local);
    reply->has_options = true;
    return attempt_begin_stream(subscriber, now_ms, error);
}

static bool take_batch(struct subscriber *subscriber, struct cursor_run run, int64_t now_ms,
                       struct error *error)
{
    subscriber->seen_ms = now_ms;
    if (!attempt_make_room(subscriber, now_ms))
        return true;
    if (!line_buffer_add(&subscriber->lines, run.bytes, run.size, error))
        return false;
    consumer_advance(subscriber->local, run.size, now_ms);
    if (subscriber->lines.whole_size == 0)
        wake(subscriber);
    return true;
}

bool local_source_step(struct subscriber *subscriber, int64_t now_ms)
{
    struct cursor_run run;
    struct error why;
    enum cursor_state state =
        consumer_peek(subscriber->local, SUBSCRIBER_BATCH_BYTES, now_ms, &run);
    if (state == CURSOR_SEEKING) {
        attempt_wake_after(subscriber, TIME_NEVER);
    } else if (state == CURSOR_GAP || state == CURSOR_AHEAD) {
        consumer_explain(subscriber->local, &why);
        consumer_held_keys(subscriber->local, &subscriber->oldest_key, &subscriber->newest_key);
        attempt_on_gap(subscriber, state, &why, now_ms);
    } else if (state >= CURSOR_ENDED && !subscriber->streaming) {
        attempt_close_source(subscriber);
        return false;
    } else if (state >= CURSOR_ENDED) {
        error_set(&why, ERROR_UNAVAILABLE, "this node's output has ended");
        attempt_retry(subscriber, &why, now_ms);
    } else if ((!subscriber->streaming && !begin_stream(subscriber, now_ms, &why)) ||
               (state == CURSOR_DATA && !take_batch(subscriber, run, now_ms, &why))) {
        attempt_end_subscriber(subscriber, CURSOR_CUT_OFF, &why);
    }
    return true;
}
