/* The elector's calls and replies as JSON. */
#pragma once

#include <stdbool.h>

#include <cjson/cJSON.h>

#include "base/error.h"
#include "election/protocol.h"

/* A reply, and the memory that it points into. */
struct parsed_reply {
    struct reply reply;
    cJSON *json;
};

/* The function of sql/ that answers the call. */
const char *calls_function(const struct call *call);

/* The request, for the caller to free; NULL if out of memory. Texts that only people read lose the
 * characters that `encoding` lacks, since they must not keep a guard from being freed. */
char *calls_encode(const struct call *call, const char *path, const char *host_name,
                   const char *encoding);

/* Call calls_free_reply() afterwards, also on failure. */
bool calls_decode(const char *text, struct parsed_reply *parsed, struct error *error);
void calls_free_reply(struct parsed_reply *parsed);

void calls_decode_notice(const char *text, struct notice *notice);
