#include "election/events.h"

#include "base/check.h"
#include "election/state.h"

static struct listeners *list_of(struct elector *elector, const struct listener *listener)
{
    return listener->group ? &listener->group->listeners : &elector->listeners;
}

void elector_listen(struct elector *elector, struct listener *listener)
{
    TAILQ_INSERT_TAIL(list_of(elector, listener), listener, link);
    if (listener->group)
        group_ref(listener->group);
}

void elector_unlisten(struct elector *elector, struct listener *listener)
{
    TAILQ_REMOVE(list_of(elector, listener), listener, link);
    if (listener->group)
        group_unref(listener->group);
}

static void emit_to(const struct listeners *listeners, const struct event *event)
{
    for (struct listener *each = TAILQ_FIRST(listeners), *next = NULL; each; each = next) {
        next = TAILQ_NEXT(each, link);
        each->on_event(each->user, event);
    }
}

void elector_emit(struct elector *elector, const struct event *event)
{
    emit_to(&elector->listeners, event);
    if (event->group)
        emit_to(&event->group->listeners, event);
}

void events_defer(struct elector *elector, enum event_kind kind)
{
    elector->deferred_events |= 1U << kind;
}

void events_emit_deferred(struct elector *elector, enum event_kind kind, const char *text)
{
    if ((elector->deferred_events & 1U << kind) == 0)
        return;
    elector->deferred_events &= ~(1U << kind);
    elector_emit(elector, &(struct event){.kind = kind, .text = text});
}

void group_wake(struct group *group)
{
    if (!group->awake)
        TAILQ_INSERT_TAIL(&group->elector->awake, group, awake_link);
    group->awake = true;
}

void elector_wake_groups(struct elector *elector)
{
    struct group *group = NULL;
    TAILQ_FOREACH (group, &elector->groups, link)
        group_wake(group);
}

void group_ref(struct group *group)
{
    group->ref_count++;
}

void group_unref(struct group *group)
{
    CHECK(group->ref_count > 0);
    if (--group->ref_count == 0 && group->state == GROUP_OBSERVER)
        group_wake(group);
}
