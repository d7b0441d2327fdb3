/* The other sessions that a node knows of, and its watch on their beat counters.
 *
 * A reply shows only some sessions: those that the call asked for, and the node's neighbours
 * (sql/functions/watch.sql). That cannot hurt safety. A watch begins with a reply that shows the
 * counter, and the call that ends a session names that counter; so a node that sees less can only
 * end a session later. Who is asked for decides how soon a takeover comes. */
#pragma once

#include "election/state.h"

/* Takes in the reply's sessions. Changes nothing if it runs out of memory. */
bool peers_on_reply(struct elector *elector, const struct reply *reply, int64_t now_ms);
struct peer *peers_find(const struct elector *elector, int64_t session);
struct peer *peers_next_to_expire(const struct elector *elector);
void peers_restart_watch(struct elector *elector);
void peers_free(struct elector *elector);

/* Notes what the group needs of the owner of its guard. Only peers_review() lowers that again,
 * once a lease. It also forgets the peers that are of no use. */
void peers_note_group(const struct group *group);
void peers_review(struct elector *elector, int64_t now_ms);

/* A session has asked us to be its witness, and is watched from now on. Returns it if the last
 * server that we heard from has shown it. */
struct peer *peers_note_asker(struct elector *elector, int64_t session);

/* Fills in whom the call asks for. If one call cannot ask for all, the next is due at once. */
void peers_ask(struct elector *elector, struct call *call);
bool peers_are_due(const struct elector *elector);
