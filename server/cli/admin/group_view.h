/* A group, as show_group and GET /groups/{g} give it, for people. */
#pragma once

#include "cli/admin/output.h"

#define GROUP_ROW_HEADING "GROUP|LEADER|EPOCH|SINCE|CANDIDATES|NOTE"

void group_view_add_row(struct table *table, const cJSON *group);

/* The leader, the candidates, and whatever needs attention. */
void group_view_print(const cJSON *group);

/* Why the group has no leader yet, such as "a is closing its services"; empty if it has one. */
void group_view_delay(const cJSON *group, char text[static ERROR_TEXT_SIZE]);
