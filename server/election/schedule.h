/* Which call goes next on the node's one connection, and what its outcome changes. This is for the
 * driver. After any function here, and whenever elector_wake_at_ms() has come, it calls
 * elector_step() and then, if its connection is free, elector_next_call(). */
#pragma once

#include "election/types.h"

struct call;
struct notice;
struct reply;

/* `can_call`: the driver is connected and has no call under way. */
int64_t elector_wake_at_ms(const struct elector *elector, bool can_call);

/* Whether the election needs the connection now, for more than a routine poll. */
bool elector_has_urgent_call(const struct elector *elector, int64_t now_ms);

/* How long a call that is sent now, the elector's or another, may keep the connection. */
int64_t elector_call_timeout_ms(const struct elector *elector);

/* The call to send now, or NULL; its texts last until the elector or a group is next used. The
 * driver answers it once, with one of the next four, and reads the clock anew for that. */
const struct call *elector_next_call(struct elector *elector, int64_t now_ms);
void elector_on_reply(struct elector *elector, const struct reply *reply, int64_t now_ms);

/* The call failed, or may still take effect; or the connection broke, or could not be made. */
void elector_on_failure(struct elector *elector, int64_t now_ms);

/* The call waited too long for a lock and did nothing. */
void elector_on_busy(struct elector *elector, int64_t now_ms);

/* The call, which was not a renewal, raised an SQL error and did nothing. That is no outage: other
 * calls go on. `by_request` says that one of its values or rows may be the cause. */
void elector_on_error(struct elector *elector, const char *cause, bool by_request, int64_t now_ms);

/* Why the database could not be used. If the lease runs out, the history gives this cause. */
void elector_note_failure(struct elector *elector, const char *cause, int64_t now_ms);

/* A node that the notice concerns calls at once, and any other within a few ms per node. */
void elector_on_notice(struct elector *elector, const struct notice *notice, int64_t now_ms);

/* Whether notifications can arrive. Without them the elector polls faster. */
void elector_set_notified(struct elector *elector, bool notified);

/* From when and until when a quick reconnect can save the session; without one, the end is
 * TIME_LONG_AGO. While witnesses keep confirming there is no need, and the logins of many nodes
 * would keep a server that has just started from answering any. */
int64_t elector_hurry_from_ms(const struct elector *elector);
int64_t elector_hurry_until_ms(const struct elector *elector);
