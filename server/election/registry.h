/* An elector's groups, by name and by age.
 *
 * A group is in use while the node is a candidate or still closing, and while it has a service, a
 * listener, data or a reference; with `observe_all`, also while any node owns its main or guard.
 * Past LIMIT_UNUSED_GROUPS, elector_step() frees those that have been unused for longest, and for
 * at least a lease. Any other pointer to a group is good only until the next step. */
#pragma once

#include "base/error.h"
#include "election/types.h"

/* Finds a group, or adds it as an observer. Fails on a bad name and past LIMIT_GROUPS. */
struct group *elector_group(struct elector *elector, const char *name, struct error *error);
struct group *elector_find(const struct elector *elector, const char *name);

/* Walks all groups, oldest first: start with `previous` NULL, end at NULL. */
struct group *elector_next(const struct elector *elector, const struct group *previous);

/* For a walk that goes on over several steps: moves `*cursor` to `group`; either may be NULL. The
 * group at a cursor is not freed meanwhile. That is no use of it, so it keeps its age. */
void group_move_cursor(struct group **cursor, struct group *group);

/* For this folder only. registry_review() notes, after a group's step, whether it is in use. */
void registry_review(struct group *group, int64_t now_ms);
void registry_forget_unused(struct elector *elector, int64_t now_ms);
void registry_free(struct elector *elector);
