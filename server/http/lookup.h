/* Finds the group that a request names in this node's memory, without asking the database. */
#pragma once

#include "election/group.h"
#include "http/request.h"

/* 404, or 503 if the group may exist without this node having heard of it. */
void lookup_reply_unknown(struct request *request);

/* The request's group, if this node knows of it. Else NULL, after replying. */
struct group *lookup_group(struct request *request);

/* The request's group, if this node has a stream for it. Else NULL, after replying. */
struct group *lookup_stream(struct request *request);
