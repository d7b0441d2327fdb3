/* Answering from memory: finding a request's group, and its LeaderStatus as a response. */
#pragma once

#include <microhttpd.h>

#include "election/group.h"
#include "http/leader_status.h"
#include "http/request.h"

/* 404, or 503 if the group may exist without this node having heard of it. */
void status_reply_unknown(struct request *request);

/* The request's group, if this node knows of it. Else NULL, after replying. */
struct group *status_find_group(struct request *request);

/* The stream of the request's group on this node. Else NULL, after replying. */
struct stream *status_find_stream(struct request *request);

/* Replies kept ready for the groups that were asked for last. */
struct status_cache *status_cache_new(void);
void status_cache_free(struct status_cache *cache);

/* A response for `status`, which stays the cache's. The caller gets the status anew for each
 * request, and only the printing is saved: nothing has to tell the cache that time has passed. */
struct MHD_Response *status_response(const struct http *http, const struct group *group,
                                     const struct group_status *status);
