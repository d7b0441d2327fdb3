/* A subscriber is a consumer that reads a group's output wherever that is: from the journal, from
 * this node while it leads, and else from the leader over HTTP. It follows takeovers by the rules
 * of follow/follower.h, as `tail` does.
 *
 * Each subscriber is a consumer of its own on the leader, and reads only as fast as its client
 * does. So a slow client holds up what it would hold up there, and costs this node a few buffers.
 */
#pragma once

#include "app/consumer_kind.h"

/* The group need not be known yet. Fails with ERROR_INVALID for a start that no group can have.
 *
 * A subscriber that `follows` is CURSOR_SEEKING for two seconds at most, and never CURSOR_AHEAD or
 * CURSOR_ENDED. Any other makes one attempt, has the states of a cursor on the leader, and is
 * CURSOR_ENDED if it finds none. consumer_explain() works after each final state. */
struct consumer *subscriber_open(struct app *app, const char *group,
                                 const struct cursor_request *request, bool follows,
                                 struct error *error);
