#include <stdlib.h>

#include "base/clock.h"
#include "election/policy.h"
#include "library/library.h"

/* A group's data pointer leads to the first of its listeners. */
struct pgbaton_listener {
    pgbaton_node *node;
    struct group *group;
    pgbaton_ownership_fn *on_change; /* NULL once removed; it is freed outside callbacks */
    void *user;
    bool told;
    pgbaton_ownership last; /* its texts are stale */
    pgbaton_listener *next_in_group;
    TAILQ_ENTRY(pgbaton_listener) link;
};

static pgbaton_result apply(pgbaton_node *node, const char *name, void (*action)(struct group *))
{
    struct group *group = library_group(node, name);
    if (!group)
        return library_failure(node);
    action(group);
    return PGBATON_OK;
}

pgbaton_result pgbaton_join(pgbaton_node *node, const char *group)
{
    return apply(node, group, group_join);
}

pgbaton_result pgbaton_leave(pgbaton_node *node, const char *group)
{
    return apply(node, group, group_leave);
}

pgbaton_result pgbaton_set_priority(pgbaton_node *node, const char *group, int32_t priority)
{
    struct group *found = library_group(node, group);
    if (!found)
        return library_failure(node);
    int32_t before = group_options(found)->priority;
    if (!group_configure(found, &(struct group_options){.priority = priority}, &node->error))
        return library_failure(node);
    /* A priority outlasts pgbaton_leave(), so its group must not be forgotten. */
    if (priority != 0)
        group_ref(found);
    if (before != 0)
        group_unref(found);
    return PGBATON_OK;
}

int64_t pgbaton_epoch(const pgbaton_node *node, const char *group)
{
    const struct group *found =
        node->inner && group ? elector_find(node_elector(node->inner), group) : NULL;
    return found ? group_status(found, clock_now_ms()).epoch : 0;
}

static void tell(pgbaton_listener *listener)
{
    struct group_status status = group_status(listener->group, clock_now_ms());
    const pgbaton_ownership *last = &listener->last;
    const pgbaton_ownership now = {
        .group = status.name,
        .was_owner = last->is_owner,
        .is_owner = status.epoch != 0,
        .has_owner = status.leader_id != NULL,
        .in_jeopardy = status.in_jeopardy,
        .epoch = status.epoch,
        .owner_id = status.leader_id,
        .owner_url = status.leader_url,
        .owner_epoch = status.leader_epoch,
    };
    bool same = now.epoch == last->epoch && now.owner_epoch == last->owner_epoch &&
                now.in_jeopardy == last->in_jeopardy;
    if (!listener->on_change || (listener->told && same))
        return;
    listener->told = true;
    listener->last = now;
    listener->on_change(&now, listener->user);
}

void library_tell_listeners(const struct group *group)
{
    for (pgbaton_listener *each = group_data(group); each; each = each->next_in_group)
        tell(each);
}

static void note_change(pgbaton_node *node)
{
    node->listeners_changed = true;
    library_wake(node);
}

pgbaton_result pgbaton_listener_add(pgbaton_node *node, const char *group,
                                    pgbaton_ownership_fn *on_change, void *user,
                                    pgbaton_listener **listener)
{
    if (!on_change) {
        error_set(&node->error, ERROR_INVALID, "a listener needs a callback");
        return library_failure(node);
    }
    struct group *watched = library_group(node, group);
    if (!watched)
        return library_failure(node);
    pgbaton_listener *added = malloc(sizeof *added);
    if (!added) {
        error_memory(&node->error);
        return library_failure(node);
    }
    *added = (pgbaton_listener){.node = node,
                                .group = watched,
                                .on_change = on_change,
                                .user = user,
                                .next_in_group = group_data(watched)};
    group_set_data(watched, added);
    TAILQ_INSERT_TAIL(&node->listeners, added, link);
    note_change(node);
    if (listener)
        *listener = added;
    return PGBATON_OK;
}

void pgbaton_listener_remove(pgbaton_listener *listener)
{
    listener->on_change = NULL;
    note_change(listener->node);
}

static void free_listener(pgbaton_listener *listener)
{
    pgbaton_listener *first = group_data(listener->group);
    pgbaton_listener **place = &first;
    while (*place != listener)
        place = &(*place)->next_in_group;
    *place = listener->next_in_group;
    group_set_data(listener->group, first);
    TAILQ_REMOVE(&listener->node->listeners, listener, link);
    free(listener);
}

/* Gives new listeners their first call, and frees those that were removed. */
void library_update_listeners(pgbaton_node *node)
{
    if (!node->listeners_changed)
        return;
    node->listeners_changed = false;
    for (pgbaton_listener *each = TAILQ_FIRST(&node->listeners), *next = NULL; each; each = next) {
        next = TAILQ_NEXT(each, link);
        if (each->on_change)
            tell(each);
        else
            free_listener(each);
    }
}

void library_free_listeners(pgbaton_node *node)
{
    for (pgbaton_listener *each = TAILQ_FIRST(&node->listeners), *next = NULL; each; each = next) {
        next = TAILQ_NEXT(each, link);
        free(each);
    }
}
