/* What the next elector_step() has to do, and the listeners that hear of it. */
#pragma once

#include "election/types.h"

/* Listeners run only inside elector_step() and elector_emit(), and may do what services may.
 * A listener may remove itself, but no other. One that a client can cause must name its group, or
 * the cost of each event would grow with the number of clients. */
void elector_listen(struct elector *elector, struct listener *listener);
void elector_unlisten(struct elector *elector, struct listener *listener);
void elector_emit(struct elector *elector, const struct event *event);

/* Keeps a group that may fall out of use from being freed; see registry.h. */
void group_ref(struct group *group);
void group_unref(struct group *group);

/* Has the next step look at the group again. */
void group_wake(struct group *group);

/* For this folder only. An event that arises outside a step is deferred until the next. */
void elector_wake_groups(struct elector *elector);
void events_defer(struct elector *elector, enum event_kind kind);
void events_emit_deferred(struct elector *elector, enum event_kind kind, const char *text);
