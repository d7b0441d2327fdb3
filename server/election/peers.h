/* The watch on every session's beat counter. */
#pragma once

#include "election/state.h"

/* Replaces the peers by the reply's sessions. Changes nothing if it runs out of memory. */
bool peers_on_reply(struct elector *elector, const struct reply *reply, int64_t now_ms);
struct peer *peers_find(const struct elector *elector, int64_t session);
struct peer *peers_next_to_expire(const struct elector *elector);
void peers_restart_watch(struct elector *elector);

/* Returns whether any of them had been known as the owner of a guard. */
bool peers_free(struct elector *elector);
