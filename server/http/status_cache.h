/* Replies of LeaderStatus, kept ready for the groups that were asked for last. */
#pragma once

#include "election/group.h"
#include "http/server.h"

struct status_cache *status_cache_new(void);
void status_cache_free(struct status_cache *cache);

/* A response for `status`, which stays the cache's. The caller gets the status anew for each
 * request, and only the printing is saved: nothing has to tell the cache that time has passed. */
struct MHD_Response *status_cache_response(const struct http *http, const struct group *group,
                                           const struct group_status *status);
