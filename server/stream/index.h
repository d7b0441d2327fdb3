/* Finds tuples by key where keys come in no order. It is never told of dropped tuples: their slots
 * are passed over, and vanish when the table is next rebuilt. All zero is an empty index. */
#pragma once

#include "stream/tuples.h"

#define INDEX_MIN_BYTES 128

struct index {
    struct index_slot *slots;
    size_t size;
    size_t used;
};

void index_clear(struct index *index);
size_t index_bytes(const struct index *index);

uint32_t index_hash(const struct key *key, uint64_t seed);
bool index_find(const struct index *index, const struct tuples *tuples, const struct key *key,
                uint32_t hash, uint64_t *number);

/* A full index must be rebuilt before the next index_add(). It then takes index_rebuilt_bytes(). */
bool index_is_full(const struct index *index);
size_t index_rebuilt_bytes(const struct tuples *tuples);
bool index_rebuild(struct index *index, const struct tuples *tuples);
void index_add(struct index *index, uint32_t hash, uint64_t number);
