#include "stream/tuples.h"

#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "stream/scan.h"

#define FIRST_BLOCK_BYTES 512
#define DELAY_MAX_MS INT32_MAX
#define CACHE_LINE_BYTES 64
#define FETCH_AHEAD_BYTES 512

struct entry {
    uint32_t end;           /* of its line, newline included */
    unsigned delay_ms : 31; /* after the block's `opened_ms` */
    unsigned led : 1;
    union {
        int64_t integer;
        struct {
            uint32_t offset;
            uint32_t size;
        } string;         /* where it is written in the line */
        size_t copy_size; /* of the bytes that follow this entry */
    } key;
};

/* Lines fill the space after this header from the front, and their entries from the back. */
struct block {
    uint64_t first;
    int64_t opened_ms;
    size_t bytes;
    uint32_t count;
    uint32_t stride; /* more than 1 if a copy of its key follows each entry */
    size_t used;
    struct entry *entries; /* entry i is entries[-(1 + i) * stride] */
    char lines[];
};

/* It repeats the block's `first`, so that a search touches no block on its way. */
struct ring_slot {
    uint64_t first;
    struct block *block;
};

static struct ring_slot *slot_at(const struct tuples *tuples, size_t index)
{
    return &tuples->ring[(tuples->ring_start + index) & (tuples->ring_size - 1)];
}

static struct block *block_at(const struct tuples *tuples, size_t index)
{
    return slot_at(tuples, index)->block;
}

static struct entry *entry_of(const struct block *block, uint64_t number)
{
    return block->entries - (number - block->first + 1) * block->stride;
}

static const char *entries_start(const struct block *block)
{
    return (const char *)(block->entries - (size_t)block->count * block->stride);
}

static uint32_t wanted_stride(const struct tuples *tuples)
{
    return (uint32_t)(1 + tuples->key_bytes / sizeof(struct entry));
}

static size_t start_of(const struct block *block, uint64_t number)
{
    return number == block->first ? 0 : entry_of(block, number - 1)->end;
}

static const struct block *block_of(const struct tuples *tuples, uint64_t number)
{
    CHECK(number >= tuples->first && number < tuples->end);
    if (number >= tuples->newest->first)
        return tuples->newest;
    size_t low = 0;
    size_t high = tuples->block_count - 1;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (slot_at(tuples, middle)->first <= number)
            low = middle;
        else
            high = middle;
    }
    return block_at(tuples, low);
}

void tuples_free(struct tuples *tuples)
{
    for (size_t i = 0; i < tuples->block_count; i++)
        free(block_at(tuples, i));
    free(tuples->ring);
    free(tuples->dropped_key);
}

static size_t align_down(size_t bytes)
{
    return bytes - bytes % sizeof(struct entry);
}

size_t tuples_block_bytes(size_t size)
{
    return align_down(sizeof(struct block) + size + 2 * sizeof(struct entry));
}

size_t tuples_next_block_bytes(const struct tuples *tuples, size_t size, size_t most_bytes)
{
    size_t bytes = tuples->bytes > FIRST_BLOCK_BYTES ? tuples->bytes : FIRST_BLOCK_BYTES;
    bytes = align_down(bytes < most_bytes ? bytes : most_bytes);
    size_t least = tuples_block_bytes(size + tuples->key_bytes);
    if (least >= bytes)
        return least;
    /* Long lines would leave much of an ordinary block empty. */
    return least > bytes / 8 ? bytes - bytes % least : bytes;
}

void tuples_reserve_key(struct tuples *tuples, size_t size)
{
    if (tuples->key_bytes == 0 || size > tuples->key_bytes)
        tuples->key_bytes = align_down((size > 0 ? size - 1 : 0) + sizeof(struct entry));
}

void tuples_compare_as_text(struct tuples *tuples)
{
    tuples->key_type = KEY_STRING;
    if (tuples->dropped_key)
        tuples->dropped_key->type = KEY_STRING;
}

bool tuples_fit(const struct tuples *tuples, const struct tuple *tuple)
{
    const struct block *block = tuples->newest;
    if (!block || block->stride != wanted_stride(tuples))
        return false;
    size_t free_bytes = (size_t)(entries_start(block) - block->lines) - block->used;
    return tuple->size + 1 + sizeof(struct entry) + tuples->key_bytes <= free_bytes &&
           tuple->arrived_ms - block->opened_ms <= DELAY_MAX_MS;
}

static bool grow_ring(struct tuples *tuples)
{
    size_t size = tuples->ring_size ? 2 * tuples->ring_size : 2;
    struct ring_slot *ring = calloc(size, sizeof *ring);
    if (!ring)
        return false;
    for (size_t i = 0; i < tuples->block_count; i++)
        ring[i] = *slot_at(tuples, i);
    free(tuples->ring);
    tuples->ring = ring;
    tuples->ring_size = size;
    tuples->ring_start = 0;
    return true;
}

/* Enough for a copy of any key, since the line has not been scanned yet. */
static size_t prepared_bytes(const struct tuple *tuple)
{
    return tuples_block_bytes(tuple->size + LIMIT_KEY_BYTES);
}

void tuples_prepare(struct tuple *tuple)
{
    struct block *block = malloc(prepared_bytes(tuple));
    if (block)
        *(char *)mempcpy(block->lines, tuple->line, tuple->size) = '\n';
    tuple->line = block ? block->lines : NULL;
    tuple->prepared = block != NULL;
}

static struct block *prepared_block(const struct tuple *tuple)
{
    return (void *)(tuple->line - offsetof(struct block, lines));
}

void tuples_discard(const struct tuple *tuple)
{
    if (tuple->prepared)
        free(prepared_block(tuple));
}

bool tuples_grow(struct tuples *tuples, size_t block_bytes, const struct tuple *tuple)
{
    if (tuples->block_count == tuples->ring_size && !grow_ring(tuples))
        return false;
    CHECK(!tuple->prepared || block_bytes <= prepared_bytes(tuple));
    struct block *block = tuple->prepared ? prepared_block(tuple) : malloc(block_bytes);
    if (!block)
        return false;
    *block = (struct block){
        .first = tuples->end,
        .opened_ms = tuple->arrived_ms,
        .bytes = block_bytes,
        .stride = wanted_stride(tuples),
        .entries = (void *)((char *)block + block_bytes),
    };
    *slot_at(tuples, tuples->block_count++) = (struct ring_slot){block->first, block};
    tuples->newest = block;
    if (tuples->end == 0)
        tuples->began_ms = tuple->arrived_ms;
    tuples->bytes += block_bytes;
    return true;
}

/* A new block's memory is not in the cache, so the first write to each cache line would stall. */
__attribute__((always_inline)) static inline void fetch_ahead(const struct block *block)
{
    const char *lines_end = block->lines + block->used;
    const char *entries = entries_start(block);
    if (entries - lines_end < FETCH_AHEAD_BYTES)
        return;
    __builtin_prefetch(lines_end + FETCH_AHEAD_BYTES - CACHE_LINE_BYTES, 1);
    __builtin_prefetch(lines_end + FETCH_AHEAD_BYTES, 1);
    __builtin_prefetch(entries - 2 * CACHE_LINE_BYTES, 1);
}

void tuples_append(struct tuples *tuples, const struct tuple *tuple, const struct tuple_key *key)
{
    struct block *block = tuples->newest;
    if (!tuple->prepared)
        memcpy(block->lines + block->used, tuple->line, tuple->size);
    block->used += tuple->size;
    block->lines[block->used++] = '\n';
    block->count++;
    fetch_ahead(block);

    struct entry entry = {
        .end = (uint32_t)block->used,
        .delay_ms = (uint32_t)(tuple->arrived_ms - block->opened_ms) & (uint32_t)DELAY_MAX_MS,
        .led = tuple->led,
    };
    tuples->key_type = key->value.type;
    struct entry *place = entry_of(block, tuples->end++);
    if (block->stride > 1) {
        entry.key.copy_size = key->value.size;
        memcpy(place + 1, key->value.bytes, key->value.size);
    } else if (key->value.type == KEY_INTEGER) {
        entry.key.integer = key->value.integer;
    } else if (key->value.type == KEY_STRING) {
        entry.key.string.offset = (uint32_t)key->offset;
        entry.key.string.size = (uint32_t)key->size;
    }
    *place = entry;
}

uint64_t tuples_oldest_block_end(const struct tuples *tuples)
{
    return tuples->block_count ? tuples->first + block_at(tuples, 0)->count : tuples->end;
}

void tuples_drop_block(struct tuples *tuples)
{
    struct block *block = block_at(tuples, 0);
    if (!tuples->dropped_key)
        tuples->dropped_key = check_alloc(malloc(sizeof *tuples->dropped_key));
    tuples_key(tuples, tuples->first + block->count - 1, tuples->dropped_key);
    tuples->dropped_ms = tuples_get(tuples, tuples->first + block->count - 1).arrived_ms;
    tuples->first += block->count;
    tuples->bytes -= block->bytes;
    tuples->ring_start++;
    if (--tuples->block_count == 0)
        tuples->newest = NULL;
    free(block);
}

struct tuple tuples_get(const struct tuples *tuples, uint64_t number)
{
    const struct block *block = block_of(tuples, number);
    const struct entry *entry = entry_of(block, number);
    size_t start = start_of(block, number);
    return (struct tuple){
        .line = block->lines + start,
        .size = entry->end - start - 1,
        .arrived_ms = block->opened_ms + entry->delay_ms,
        .led = entry->led,
    };
}

void tuples_key(const struct tuples *tuples, uint64_t number, struct key *key)
{
    const struct block *block = block_of(tuples, number);
    const struct entry *entry = entry_of(block, number);
    key->type = tuples->key_type;
    if (block->stride > 1) {
        key->size = entry->key.copy_size;
        memcpy(key->bytes, entry + 1, key->size);
    } else if (key->type == KEY_INTEGER) {
        key->integer = entry->key.integer;
    } else if (key->type == KEY_STRING) {
        const char *value = block->lines + start_of(block, number) + entry->key.string.offset;
        CHECK(!scan_key(key, value, entry->key.string.size));
    }
}

uint64_t tuples_run_end(const struct tuples *tuples, uint64_t number, size_t max_bytes)
{
    const struct block *block = block_of(tuples, number);
    size_t start = start_of(block, number);
    uint64_t low = number + 1;
    uint64_t high = block->first + block->count;
    if (block->used - start <= max_bytes)
        return high;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (entry_of(block, middle)->end - start <= max_bytes)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t tuples_back(const struct tuples *tuples, uint64_t number, size_t bytes)
{
    while (bytes > 0 && number > tuples->first) {
        const struct block *block = block_of(tuples, number - 1);
        size_t before = start_of(block, number);
        if (bytes < before) {
            while (start_of(block, number) > before - bytes)
                number--;
            break;
        }
        bytes -= before;
        number = block->first;
    }
    return number;
}

uint64_t tuples_skip_role(const struct tuples *tuples, uint64_t number, uint64_t end, bool led)
{
    while (number < end) {
        const struct block *block = block_of(tuples, number);
        for (; number < end && number < block->first + block->count; number++)
            if (entry_of(block, number)->led != led)
                return number;
    }
    return end;
}

uint64_t tuples_since(const struct tuples *tuples, int64_t at_ms)
{
    uint64_t low = tuples->first;
    for (uint64_t high = tuples->end; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        if (tuples_get(tuples, middle).arrived_ms < at_ms)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool tuples_dropped_since(const struct tuples *tuples, int64_t at_ms)
{
    return tuples->first > 0 && tuples->dropped_ms >= at_ms;
}

uint64_t tuples_above(const struct tuples *tuples, const struct key *key)
{
    uint64_t low = tuples->first;
    for (uint64_t high = tuples->end; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        struct key held;
        tuples_key(tuples, middle, &held);
        if (key_compare(&held, key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void tuples_last_key(const struct tuples *tuples, struct key *key)
{
    if (tuples->first < tuples->end)
        tuples_key(tuples, tuples->end - 1, key);
    else if (tuples->first > 0)
        *key = *tuples->dropped_key;
    else
        key->type = KEY_NONE;
}

bool tuples_is_above_last(const struct tuples *tuples, const struct key *key)
{
    if (key->type == KEY_INTEGER && tuples->first < tuples->end)
        return key->integer > entry_of(tuples->newest, tuples->end - 1)->key.integer;
    struct key last;
    tuples_last_key(tuples, &last);
    return key_compare(key, &last) > 0;
}
