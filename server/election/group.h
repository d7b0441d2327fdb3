/* One group as a node sees it. A `struct group` comes from elector_group(); registry.h says how
 * long it lives. No function here runs a callback: what they cause happens in elector_step(). */
#pragma once

#include "base/error.h"
#include "election/leadership.h"

const char *group_state_name(enum group_state state);
const char *group_name(const struct group *group);

/* One pointer for whoever hosts the elector. */
void group_set_data(struct group *group, void *data);
void *group_data(const struct group *group);

/* Replaces the options, which start as all zero. Copies them. */
bool group_configure(struct group *group, const struct group_options *options, struct error *error);

/* Makes this node a candidate until group_leave(), with or without services. */
void group_join(struct group *group);

/* Resigns and stops being a candidate. Services stop and stay registered; they do not make the
 * node a candidate again. */
void group_leave(struct group *group);

/* Checks the deadline itself, as group_leads() does. */
struct group_status group_status(const struct group *group, int64_t now_ms);

/* In a service's `start`: the mark that the last leader left while this node stood by, or NULL. */
const char *group_mark(const struct group *group);

/* While closing: leaves `mark` (printable ASCII, at most LIMIT_MARK_BYTES) with the guard. */
void group_leave_mark(struct group *group, const char *mark);

/* For this folder only. group_announce() emits EVENT_STATUS if the status has changed. */
void group_set_candidate(struct group *group, bool candidate);
void group_announce(struct group *group, int64_t now_ms);
