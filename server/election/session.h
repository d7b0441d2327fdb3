/* The node's own session: opened, renewed, lost, and ended once its work has stopped. */
#pragma once

#include "election/state.h"

/* Acts on the lease's deadlines; the next is at session_wake_at_ms(). */
void session_check(struct elector *elector, int64_t now_ms);
int64_t session_wake_at_ms(const struct elector *elector);
void session_on_reply(struct elector *elector, const struct reply *reply, int64_t now_ms);

/* Makes the lease count from `from_ms`, unless it counts from later. session_check() goes first. */
void session_extend(struct elector *elector, int64_t from_ms);
bool session_is_riding(const struct elector *elector); /* it counts from a confirmation */
void session_set_jeopardy(struct elector *elector, bool in_jeopardy);
void session_end_leadership(struct elector *elector, int64_t id, int64_t stopped_ms);

/* Fills in why and when the work of the call's target ended. */
void session_describe_end(const struct elector *elector, struct call *call, int64_t now_ms);

/* A session of ours under which nothing runs, or will, any more; else 0. */
int64_t session_to_close(const struct elector *elector);
