/* The two probes of a group, `health` and `lead-if`, and what their results mean to the election.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "client/http_client.h"
#include "runtime/runtime.h"
#include "settings/settings.h"
#include "supervise/warden.h"
#include "json/json.h"

enum probe_kind {
    PROBE_HEALTH,
    PROBE_LEAD_IF,
    PROBE_KINDS,
};

enum probe_state {
    PROBE_IDLE,     /* `health` on a node that does not lead */
    PROBE_STARTING, /* `health` has yet to pass in this leadership, or `lead-if` to answer */
    PROBE_PASSING,
    PROBE_FAILING,
};

struct probe_stats {
    enum probe_state state;
    uint64_t failures; /* of single tries */
};

/* The probers of all groups of a node. `warden` and `client` must outlive it. */
struct probers *probers_new(struct runtime *runtime, struct warden *warden,
                            struct http_client *client);

/* NULL is fine. */
void probers_free(struct probers *probers);

/* Call it in the turn of the loop that makes the node a candidate, so that it is not elected before
 * `lead-if` has passed. The probes end with the candidacy. A second call changes only the timing.
 */
bool probers_attach(struct probers *probers, struct group *group,
                    const struct probe_settings *settings, struct error *error);

/* For when the node has not become a candidate after all. */
void probers_detach_if_unused(struct group *group);

/* False if the group has no such probe on this node. */
bool prober_stats(const struct group *group, enum probe_kind kind, struct probe_stats *stats);

/* The state and last failure of each probe, or a JSON null. It never has a command or URL. `group`
 * may be NULL. */
cJSON *prober_to_json(const struct group *group);
