/* Finds a tuple by its key: by binary search if keys rise, or else through the index. */
#pragma once

#include "stream/state.h"

enum lookup_result {
    LOOKUP_FOUND,
    LOOKUP_NOT_YET, /* the key may still arrive */
    LOOKUP_MISSED,  /* the feed has passed it, or has keys of another type */
};

static inline bool lookup_uses_index(const struct stream *stream)
{
    return stream->key_spec.kind != KEY_SPEC_NONE && stream->options.key_order == STREAM_KEY_UNIQUE;
}

/* The tuple must be held, or be the last one evicted. If the feed has passed a rising key, `place`
 * is the first tuple held above it. */
enum lookup_result lookup_place_after(const struct stream *stream, const struct key *key,
                                      uint64_t *place);
