/* A group, as show_group and GET /groups/{g} give it, for people. */
#pragma once

#include "cli/admin/print.h"

#define GROUP_ROW_HEADING "GROUP|LEADER|EPOCH|SINCE|CANDIDATES|NOTE"

void group_view_add_row(struct table *table, const cJSON *group);

/* The leader, the candidates, and whatever needs attention. */
void group_view_print(const cJSON *group);

/* Such as "pinned to a until 2026-12-25T16:20:30.123Z". Without a pin: false, and `text` stays. */
bool group_view_pin(const cJSON *group, char text[static ERROR_TEXT_SIZE]);
