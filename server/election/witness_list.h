/* Which sessions a node names as its witnesses, and which of them it needs in order to ride.
 * witnesses.h has the rules. */
#pragma once

#include "election/state.h"

/* The list for a beat that is being sent. From now on the node needs everybody on it. */
struct witness_list witness_list_name(struct elector *elector, int64_t now_ms);

/* Whether a beat should go early, because it would name other witnesses than the last. */
bool witness_list_is_outdated(const struct elector *elector);

/* Runs after the peers have been updated, and before the session is. */
void witness_list_on_reply(struct elector *elector, const struct reply *reply, int64_t now_ms);

/* Whether the contact at `place` is worth asking while beats succeed. */
bool witness_list_wants(const struct elector *elector, size_t place);

/* Forgets all witnesses, as when the session has ended. */
void witness_list_clear(struct elector *elector);
