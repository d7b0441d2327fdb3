#include "election/events.h"

#include "election/state.h"

void elector_listen(struct elector *elector, struct listener *listener)
{
    TAILQ_INSERT_TAIL(&elector->listeners, listener, link);
}

void elector_unlisten(struct elector *elector, struct listener *listener)
{
    TAILQ_REMOVE(&elector->listeners, listener, link);
}

void elector_emit(struct elector *elector, const struct event *event)
{
    for (struct listener *each = TAILQ_FIRST(&elector->listeners), *next = NULL; each;
         each = next) {
        next = TAILQ_NEXT(each, link);
        each->on_event(each->user, event);
    }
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
