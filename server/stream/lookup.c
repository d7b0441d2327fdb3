#include "stream/lookup.h"

enum lookup_result lookup_place_after(const struct stream *stream, const struct key *key,
                                      uint64_t *place)
{
    const struct tuples *tuples = &stream->tuples;
    if (tuples->key_type != key->type)
        return tuples->end == 0 ? LOOKUP_NOT_YET : LOOKUP_MISSED;
    if (tuples->first > 0 && key_compare(tuples->dropped_key, key) == 0) {
        *place = tuples->first;
        return LOOKUP_FOUND;
    }
    if (lookup_uses_index(stream)) {
        if (!index_find(&stream->index, tuples, key, index_hash(key, stream->budget->seed), place))
            return LOOKUP_NOT_YET;
        ++*place;
        return LOOKUP_FOUND;
    }
    struct key held;
    tuples_last_key(tuples, &held);
    if (key_compare(&held, key) < 0)
        return LOOKUP_NOT_YET;
    *place = tuples_above(tuples, key);
    if (*place == tuples->first)
        return LOOKUP_MISSED;
    tuples_key(tuples, *place - 1, &held);
    return key_compare(&held, key) == 0 ? LOOKUP_FOUND : LOOKUP_MISSED;
}
