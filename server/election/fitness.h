/* Whether this node is fit to lead a group. The host finds that out, with probes, and says so here.
 * As in group.h, what these functions cause happens in elector_step(). */
#pragma once

#include "election/types.h"

/* A candidate that is not eligible begins no leadership. If it leads, it goes on until another can
 * lead, and then `why`, which may be NULL, goes into the history. All are eligible at first. */
void group_set_eligible(struct group *group, bool eligible, const char *why);

/* While this is required, a leadership is not `ready` until group_note_healthy(). */
void group_require_health(struct group *group, bool required);
void group_note_healthy(struct group *group);

/* Ends the leadership as a failed service does, with the reason `unhealthy`. */
void group_note_unhealthy(struct group *group, const char *why);

/* From now on the node begins a leadership only if group_admit() was called under its present
 * session and on the present server. It is for conditions that the database keeps with the session,
 * and that a new server may have lost. A leadership that has begun is not affected. */
void group_require_admission(struct group *group);
void group_admit(struct group *group);

/* A JSON object, or NULL, that the database shows with the candidate. It is copied. */
void group_show_probes(struct group *group, const char *json);

/* One pointer for whoever runs the group's probes. */
void group_set_prober(struct group *group, void *prober);
void *group_prober(const struct group *group);

/* For this folder only. fitness_step() returns when to run again, or TIME_NEVER. */
bool fitness_is_eligible(const struct group *group);
int64_t fitness_step(struct group *group, int64_t now_ms);
