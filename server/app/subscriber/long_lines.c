#include "app/subscriber/long_lines.h"

#include "base/clock.h"
#include "log/log.h"

static void cut_off(struct subscriber *subscriber)
{
    subscriber->state = CURSOR_CUT_OFF;
    error_set(&subscriber->why, ERROR_LIMIT,
              "it took nothing while others waited for the memory of its long line");
    log_warn("slow consumer cut off", LOG_TEXT("group", subscriber->group),
             LOG_TEXT("reason", subscriber->why.text));
    subscriber->subscribers->cut_off++;
    subscriber->lines.size = subscriber->lines.whole_size = subscriber->ready = subscriber->taken =
        0;
    long_line_release(subscriber);
    subscriber->client.wake(subscriber->client.user);
}

static struct subscriber *find_stalled(const struct subscribers *subscribers, int64_t now_ms)
{
    struct subscriber *holder = NULL;
    LIST_FOREACH (holder, &subscribers->long_line_holders, holder_link)
        if (now_ms - holder->peeked_ms >= LIMIT_SUBSCRIBER_STALL_MS && holder->lines.whole_size > 0)
            return holder;
    return NULL;
}

bool long_line_reserve(struct subscriber *subscriber, int64_t now_ms)
{
    struct subscribers *subscribers = subscriber->subscribers;
    if (subscriber->reserved_bytes > 0)
        return true;
    int64_t wanted = time_max(follower_leader(subscriber->follower)->options.max_tuple_bytes, 1);
    while (subscribers->long_line_bytes > 0 &&
           wanted > LIMIT_SUBSCRIBER_LINE_BYTES - subscribers->long_line_bytes) {
        struct subscriber *stalled = find_stalled(subscribers, now_ms);
        if (!stalled)
            return false;
        cut_off(stalled);
    }
    subscriber->reserved_bytes = wanted;
    subscribers->long_line_bytes += wanted;
    LIST_INSERT_HEAD(&subscribers->long_line_holders, subscriber, holder_link);
    return true;
}

void long_line_release(struct subscriber *subscriber)
{
    if (subscriber->reserved_bytes == 0)
        return;
    subscriber->subscribers->long_line_bytes -= subscriber->reserved_bytes;
    subscriber->reserved_bytes = 0;
    LIST_REMOVE(subscriber, holder_link);
    line_buffer_shrink(&subscriber->lines);
}
