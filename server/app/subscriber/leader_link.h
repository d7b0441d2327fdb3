/* What the subscribers of one group share: news of its leader, turns at connecting to it, and one
 * report if it cannot be read, however many clients wait. */
#pragma once

#include <sys/queue.h>

#include "client/http_client.h"
#include "runtime/runtime.h"

struct leader_links {
    struct runtime *runtime;
    LIST_HEAD(, leader_link) all;
    size_t unreachable; /* those whose leader cannot be read */
    uint64_t failures;
};

/* Set the first two before leader_link_join(). */
struct link_member {
    void (*try_again)(void *user); /* the leader has changed, or it is the member's turn to call */
    void *user;

    struct leader_link *link;
    bool queued;
    LIST_ENTRY(link_member) member_link;
    TAILQ_ENTRY(link_member) queue_link;
};

void leader_link_join(struct leader_links *links, const char *group, struct link_member *member);
void leader_link_leave(struct link_member *member);

/* Whether the group has subscribers for whom its leader cannot be read. */
bool leader_links_is_unreachable(const struct leader_links *links, const char *group);

/* Once every member has left. */
void leader_links_close(struct leader_links *links);

/* NULL while this node knows nothing of the group. */
struct group *leader_link_group(struct leader_link *link);

/* Whether the member may call the leader now; if not, it waits for its turn. */
bool leader_link_take_turn(struct link_member *member);

/* Call the first right after taking a turn, and the second before the call's handle goes. */
void leader_link_add_call(struct leader_link *link, const struct http_call *call);
void leader_link_remove_call(struct leader_link *link, const struct http_call *call);

/* A failure that `is_usual` in a takeover counts only if it lasts. */
void leader_link_note_failure(struct leader_link *link, const char *url, const struct error *why,
                              bool is_usual, int64_t now_ms);
void leader_link_note_success(struct leader_link *link);
