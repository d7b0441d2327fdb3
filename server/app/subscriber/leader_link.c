#include "app/subscriber/leader_link.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "election/elector.h"
#include "log/log.h"

/* After a takeover every subscriber calls at once. Each call may take a thread to resolve a name,
 * and its TLS handshake runs on the loop, where a thousand of them would hold up a beat. */
#define CONNECTING_CALLS 8
#define TURN_MS 2

/* A link outlasts its members, so that a client that keeps coming back causes one report. */
#define LINGER_MS 5000

#define USUAL_FAILURE_MS 1000

struct leader_link {
    struct leader_links *links;
    LIST_ENTRY(leader_link) entry;
    char name[LIMIT_NAME_BYTES + 1];
    struct listener listener; /* its group is NULL until the node knows that */
    LIST_HEAD(, link_member) members;
    TAILQ_HEAD(, link_member) queue;
    const struct http_call *connecting[CONNECTING_CALLS];
    uv_timer_t timer; /* gives turns or, without members, ends the link */

    int64_t leader_epoch;
    int64_t failing_since_ms; /* or TIME_NEVER */
    bool is_unreachable;
};

static void clear_failure(struct leader_link *link)
{
    link->links->unreachable -= link->is_unreachable;
    link->is_unreachable = false;
    link->failing_since_ms = TIME_NEVER;
}

static void on_event(void *user, const struct event *event)
{
    struct leader_link *link = user;
    if (event->kind != EVENT_STATUS)
        return;
    int64_t epoch = group_status(link->listener.group, clock_now_ms()).leader_epoch;
    if (epoch != link->leader_epoch)
        clear_failure(link);
    link->leader_epoch = epoch;
    struct link_member *member = NULL;
    LIST_FOREACH (member, &link->members, member_link)
        member->try_again(member->user);
}

struct group *leader_link_group(struct leader_link *link)
{
    struct elector *elector = runtime_elector(link->links->runtime);
    if (!link->listener.group && (link->listener.group = elector_find(elector, link->name)))
        elector_listen(elector, &link->listener);
    return link->listener.group;
}

static void on_closed(uv_handle_t *timer)
{
    free(timer->data);
}

static void close_link(uv_timer_t *timer)
{
    struct leader_link *link = timer->data;
    clear_failure(link);
    if (link->listener.group)
        elector_unlisten(runtime_elector(link->links->runtime), &link->listener);
    LIST_REMOVE(link, entry);
    uv_close((uv_handle_t *)timer, on_closed);
}

void leader_links_close(struct leader_links *links)
{
    while (!LIST_EMPTY(&links->all))
        close_link(&LIST_FIRST(&links->all)->timer);
}

static struct leader_link *new_link(struct leader_links *links, const char *group)
{
    struct leader_link *link = check_alloc(malloc(sizeof *link));
    *link = (struct leader_link){.links = links,
                                 .listener = {.on_event = on_event, .user = link},
                                 .timer.data = link,
                                 .failing_since_ms = TIME_NEVER};
    snprintf(link->name, sizeof link->name, "%s", group);
    TAILQ_INIT(&link->queue);
    CHECK(uv_timer_init(runtime_loop(links->runtime), &link->timer) == 0);
    LIST_INSERT_HEAD(&links->all, link, entry);
    return link;
}

static struct leader_link *find_link(const struct leader_links *links, const char *group)
{
    struct leader_link *link = LIST_FIRST(&links->all);
    while (link && strcmp(link->name, group) != 0)
        link = LIST_NEXT(link, entry);
    return link;
}

bool leader_links_is_unreachable(const struct leader_links *links, const char *group)
{
    const struct leader_link *link = find_link(links, group);
    return link && link->is_unreachable;
}

void leader_link_join(struct leader_links *links, const char *group, struct link_member *member)
{
    struct leader_link *link = find_link(links, group);
    member->link = link = link ? link : new_link(links, group);
    if (LIST_EMPTY(&link->members))
        uv_timer_stop(&link->timer);
    LIST_INSERT_HEAD(&link->members, member, member_link);
}

static void leave_queue(struct link_member *member)
{
    if (member->queued)
        TAILQ_REMOVE(&member->link->queue, member, queue_link);
    member->queued = false;
}

void leader_link_leave(struct link_member *member)
{
    struct leader_link *link = member->link;
    leave_queue(member);
    LIST_REMOVE(member, member_link);
    if (LIST_EMPTY(&link->members))
        CHECK(uv_timer_start(&link->timer, close_link, link->is_unreachable ? LINGER_MS : 0, 0) ==
              0);
}

static size_t count_free_turns(struct leader_link *link)
{
    size_t count = 0;
    for (size_t i = 0; i < CONNECTING_CALLS; i++) {
        if (link->connecting[i] && http_call_is_connected(link->connecting[i]))
            link->connecting[i] = NULL;
        count += link->connecting[i] == NULL;
    }
    return count;
}

static void give_turns(uv_timer_t *timer)
{
    struct leader_link *link = timer->data;
    for (size_t left = count_free_turns(link); left > 0 && !TAILQ_EMPTY(&link->queue); left--) {
        struct link_member *member = TAILQ_FIRST(&link->queue);
        leave_queue(member);
        member->try_again(member->user);
    }
    if (TAILQ_EMPTY(&link->queue))
        uv_timer_stop(timer);
}

bool leader_link_take_turn(struct link_member *member)
{
    struct leader_link *link = member->link;
    if (count_free_turns(link) > 0) {
        leave_queue(member);
        return true;
    }
    if (TAILQ_EMPTY(&link->queue))
        CHECK(uv_timer_start(&link->timer, give_turns, TURN_MS, TURN_MS) == 0);
    if (!member->queued)
        TAILQ_INSERT_TAIL(&link->queue, member, queue_link);
    member->queued = true;
    return false;
}

static void replace_call(struct leader_link *link, const struct http_call *old,
                         const struct http_call *new)
{
    for (size_t i = 0; i < CONNECTING_CALLS; i++) {
        if (link->connecting[i] == old) {
            link->connecting[i] = new;
            return;
        }
    }
}

void leader_link_add_call(struct leader_link *link, const struct http_call *call)
{
    replace_call(link, NULL, call);
}

void leader_link_remove_call(struct leader_link *link, const struct http_call *call)
{
    replace_call(link, call, NULL);
}

void leader_link_note_failure(struct leader_link *link, const char *url, const struct error *why,
                              bool is_usual, int64_t now_ms)
{
    link->failing_since_ms = time_min(link->failing_since_ms, now_ms);
    if (is_usual && now_ms - link->failing_since_ms < USUAL_FAILURE_MS)
        return;
    link->links->failures++;
    if (link->is_unreachable)
        return;
    link->is_unreachable = true;
    link->links->unreachable++;
    log_warn("cannot reach the leader", LOG_TEXT("group", link->name), LOG_TEXT("url", url),
             LOG_TEXT("reason", why->text));
}

void leader_link_note_success(struct leader_link *link)
{
    if (link->is_unreachable)
        log_info("reached the leader", LOG_TEXT("group", link->name));
    clear_failure(link);
}
