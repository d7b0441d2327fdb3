/* What a follower keeps of the reply to its request for a group's output. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "stream/key.h"
#include "stream/options.h"

#define FOLLOW_LINES_TYPE "application/x-ndjson"
#define FOLLOW_PROBLEM_TYPE "application/problem+json"

struct follow_reply {
    long status; /* the caller sets it when the head is complete */
    char content_type[100];
    int64_t epoch;    /* or 0 */
    int64_t position; /* or -1 */

    bool has_options;              /* a node of the first release sends none */
    struct stream_options options; /* only format, key, key_order and max_tuple_bytes */

    char body[2 * KEY_JSON_SIZE + 2048]; /* of a refusal, which may name two keys; terminated */
    size_t body_size;
};

void follow_reply_reset(struct follow_reply *reply);

/* Takes a line of the head, with its line end. Returns whether that is the head's last. */
bool follow_reply_add_header(struct follow_reply *reply, const char *line, size_t size);

/* Takes a piece of a refusal. False if it does not fit, so that the reply is not a node's. */
bool follow_reply_add_body(struct follow_reply *reply, const char *bytes, size_t size);

bool follow_reply_has_type(const struct follow_reply *reply, const char *type);
