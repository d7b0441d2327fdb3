/* One node's side of the election, for all its groups. It does no I/O and reads no clock: time and
 * replies go in; calls, callbacks and the next deadline come out. node/ drives it against
 * PostgreSQL, and tests/sim against a model. */
#pragma once

#include "election/events.h"
#include "election/group.h"
#include "election/registry.h"
#include "election/schedule.h"

/* Whether a node may have this lease. */
bool elector_check_lease(int64_t lease_ms, struct error *error);

struct elector *elector_new(const struct elector_config *config, int64_t now_ms,
                            struct error *error);

/* Frees all groups and services, and runs no callback. */
void elector_free(struct elector *elector);

const char *elector_id(const struct elector *elector);
int64_t elector_lease_ms(const struct elector *elector);

/* The id of the present session, or 0. */
int64_t elector_session(const struct elector *elector);

/* The id of the server that replied last, or 0. */
int64_t elector_server(const struct elector *elector);

/* Whether the session is live, all groups are joined and the node has read the rows. */
bool elector_is_ready(const struct elector *elector, int64_t now_ms);

/* Leaves every group in order and then ends the session. Done when all services have closed and
 * the database has been told, or cannot be reached. */
void elector_shut_down(struct elector *elector);
bool elector_is_done(const struct elector *elector);

/* For a node that has no use for learning who follows it, as it has no stream and no API. The call
 * that ends its session then commits sooner. */
void elector_skip_last_news(struct elector *elector);

/* Does all that is due, and runs the callbacks. The driver calls it; see schedule.h. */
void elector_step(struct elector *elector, int64_t now_ms);
