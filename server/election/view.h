/* The node's copy of the path's rows, read page by page from one server. */
#pragma once

#include "election/state.h"

void view_on_new_server(struct elector *elector, const struct reply *reply);
void view_on_reply(struct elector *elector, const struct reply *reply, int64_t now_ms);
void view_check(struct elector *elector, int64_t now_ms);
void view_drop_old_rows(struct elector *elector, int64_t now_ms);
