/* Riding out an outage of the database: a node goes on counting its lease while its witnesses, the
 * only nodes that could end its session soon, confirm that they will not. The driver carries the
 * requests between nodes. They may be lost, late or repeated.
 *
 * Why it is safe, in the terms of lease.h:
 * - A witness restarts its watch when it confirms, which is after the asker SENT the request. The
 *   asker counts from the oldest such moment among all witnesses that the database may have on
 *   record, those of an unanswered beat included.
 * - Everybody else must watch the long lease, and the asker never counts past `ride-out` after its
 *   last beat.
 * - A witness confirms only while its own session cannot have ended. When it does end, those that
 *   named it return to an ordinary lease, and every watch on them starts again.
 * - A new server grants nothing until each node with `ride-out` on its record has heard from it or
 *   has ended, and a lease has passed. A leader whose grant was lost has then either heard, which
 *   detaches its leadership (leadership.h), or is not on record, and is refused by a witness that
 *   is. This fails only if the lost commits also hide a change of witnesses.
 *
 * sql/functions/witnesses.sql has the database's part. */
#pragma once

#include <stddef.h>

#include "election/protocol.h"
#include "election/types.h"

/* A request for a confirmation. While beats succeed, it only tests that the witness answers. */
struct ask {
    int64_t asker; /* these two sessions go to the witness */
    int64_t witness;
    int64_t sent_ms; /* this stays with the asker */
};

enum verdict {
    VERDICT_CONFIRMED,
    VERDICT_HAS_DATABASE,  /* the witness sees no outage */
    VERDICT_UNKNOWN_ASKER, /* the last server that it heard from does not list the asker */
    VERDICT_LAPSED,        /* its own lease does not hold, or it is about to end its session */
    VERDICT_OTHER_SESSION, /* it is not, or no longer, the session that was named */
};

/* The texts last until the elector next runs. */
struct witness {
    int64_t session;
    const char *id;
    const char *url;
};

struct ride_status {
    bool riding;     /* the lease counts from a confirmation */
    int64_t left_ms; /* for how much longer leaders can go on without a beat; 0 if it cannot ride */
    struct witness witnesses[2 * PROTOCOL_WITNESSES]; /* all that it needs */
    size_t witness_count;
};

/* Whether a request is due; if so, the driver sends `*ask` to `*to`. Call it until it says no,
 * after every elector_step() and whenever elector_ask_at_ms() has come. */
bool elector_next_ask(struct elector *elector, int64_t now_ms, struct ask *ask, struct witness *to);
int64_t elector_ask_at_ms(const struct elector *elector);

/* A witness has answered. The elector is told nothing of a request that failed. */
void elector_on_verdict(struct elector *elector, const struct ask *ask, enum verdict verdict,
                        int64_t now_ms);

/* Answers another node's request. */
enum verdict elector_on_ask(struct elector *elector, const struct ask *ask, int64_t now_ms);

struct ride_status elector_ride_status(const struct elector *elector, int64_t now_ms);
