/* Groups as this node knows them from memory, in the form of the database's replies. `why` becomes
 * their field `partial`. */
#pragma once

#include "app/operation.h"
#include "election/types.h"

cJSON *known_group_json(const struct group_status *status, const char *why);

/* As list_groups() in sql/, except that a search ignores only the case of ASCII letters. */
cJSON *known_groups_page(const struct elector *elector, struct group_page page, const char *why);
