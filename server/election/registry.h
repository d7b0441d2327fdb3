/* An elector's groups, by name and by age. */
#pragma once

#include "base/error.h"
#include "election/types.h"

/* Finds a group, or adds it as an observer. Fails on a bad name and past LIMIT_GROUPS. */
struct group *elector_group(struct elector *elector, const char *name, struct error *error);
struct group *elector_find(const struct elector *elector, const char *name);

/* Walks all groups, oldest first: start with `previous` NULL, end at NULL. */
struct group *elector_next(const struct elector *elector, const struct group *previous);

/* For this folder only. */
void registry_free(struct elector *elector);
