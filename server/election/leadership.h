/* The deadlines of a leadership. They follow the session's lease, but only while the database is
 * known to hold this guard for this session. */
#pragma once

#include "election/types.h"

/* Checks the deadline itself, so it is right even before the next step. */
bool group_leads(const struct group *group, int64_t now_ms);

/* While leading or closing: when closing starts unless the lease is renewed, and when nothing of
 * this leadership may still run. Both only ever move later. TIME_LONG_AGO in other states. */
int64_t group_stop_at_ms(const struct group *group);
int64_t group_kill_at_ms(const struct group *group);

/* For this folder only. Beats do not extend a detached leadership until a row confirms its guard
 * and epoch, and never again one that is lost. */
void leadership_detach(struct group *group);
void leadership_lose(struct group *group);
void leadership_check_row(struct group *group, int64_t now_ms);
void leadership_check_deadline(struct group *group, int64_t now_ms);
