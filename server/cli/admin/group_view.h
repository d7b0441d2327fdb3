/* A group, as show_group and GET /groups/{g} give it, for people. */
#pragma once

#include "cli/admin/print.h"

#define GROUP_ROW_HEADING "GROUP|LEADER|EPOCH|SINCE|CANDIDATES|NOTE"

void group_view_add_row(struct table *table, const cJSON *group);

/* The leader, the candidates, and whatever needs attention. */
void group_view_print(const cJSON *group);
