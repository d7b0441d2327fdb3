#include "stream/index.h"

#include <stdlib.h>
#include <string.h>

struct index_slot {
    uint32_t hash;   /* 0 in a free slot */
    uint32_t number; /* the low 32 bits, which suffice because rebuilding removes old slots */
};

void index_clear(struct index *index)
{
    free(index->slots);
    *index = (struct index){0};
}

size_t index_bytes(const struct index *index)
{
    return index->size * sizeof(struct index_slot);
}

/* The finaliser of SplitMix64. */
static uint64_t mix(uint64_t value)
{
    value = (value ^ (value >> 30U)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 27U)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 31U);
}

uint32_t index_hash(const struct key *key, uint64_t seed)
{
    uint64_t hash = mix(seed ^ (key->type == KEY_INTEGER ? (uint64_t)key->integer : key->size));
    for (size_t i = 0; key->type != KEY_INTEGER && i < key->size; i += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, key->bytes + i, key->size - i < sizeof word ? key->size - i : sizeof word);
        hash = mix(hash ^ word);
    }
    return (uint32_t)hash | 1U;
}

static size_t home_slot(const struct index *index, uint32_t hash)
{
    return (size_t)(((uint64_t)hash * index->size) >> 32U);
}

static size_t next_slot(const struct index *index, size_t i)
{
    return i + 1 == index->size ? 0 : i + 1;
}

static bool is_held(struct index_slot slot, const struct tuples *tuples, uint64_t *number)
{
    *number = tuples->first + (uint32_t)(slot.number - (uint32_t)tuples->first);
    return *number < tuples->end;
}

bool index_find(const struct index *index, const struct tuples *tuples, const struct key *key,
                uint32_t hash, uint64_t *number)
{
    if (index->size == 0)
        return false;
    for (size_t i = home_slot(index, hash); index->slots[i].hash; i = next_slot(index, i)) {
        if (index->slots[i].hash != hash || !is_held(index->slots[i], tuples, number))
            continue;
        struct key held;
        tuples_key(tuples, *number, &held);
        if (key_compare(&held, key) == 0)
            return true;
    }
    return false;
}

bool index_is_full(const struct index *index)
{
    return index->used >= index->size / 4 * 3;
}

size_t index_rebuilt_bytes(const struct tuples *tuples)
{
    return INDEX_MIN_BYTES + 2 * (size_t)(tuples->end - tuples->first) * sizeof(struct index_slot);
}

bool index_rebuild(struct index *index, const struct tuples *tuples)
{
    struct index rebuilt = {.size = index_rebuilt_bytes(tuples) / sizeof(struct index_slot)};
    rebuilt.slots = calloc(rebuilt.size, sizeof(struct index_slot));
    if (!rebuilt.slots)
        return false;
    /* Slots are in the order of their hashes, so this walks both tables from front to back. */
    for (size_t i = 0; i < index->size; i++) {
        uint64_t number = 0;
        if (index->slots[i].hash && is_held(index->slots[i], tuples, &number))
            index_add(&rebuilt, index->slots[i].hash, number);
    }
    free(index->slots);
    *index = rebuilt;
    return true;
}

void index_add(struct index *index, uint32_t hash, uint64_t number)
{
    size_t i = home_slot(index, hash);
    while (index->slots[i].hash)
        i = next_slot(index, i);
    index->slots[i] = (struct index_slot){hash, (uint32_t)number};
    index->used++;
}
