#include "journal/cache.h"

#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/limits.h"

#define RUNS_MAX 256 /* bounds a search */

void journal_cache_init(struct journal_cache *cache)
{
    *cache = (struct journal_cache){0};
    TAILQ_INIT(&cache->runs);
}

static void drop(struct journal_cache *cache, struct journal_run *run)
{
    TAILQ_REMOVE(&cache->runs, run, link);
    cache->count--;
    cache->bytes -= run->bytes;
    free(run);
}

static struct journal_run *new_run(const char *lines)
{
    size_t count = 0;
    const char *end = lines;
    for (const char *newline = NULL; (newline = strchr(end, '\n')); end = newline + 1)
        count++;
    size_t size = (size_t)(end - lines);
    size_t bytes = sizeof(struct journal_run) + (count + 1) * sizeof(uint32_t) + size;
    struct journal_run *run = check_alloc(malloc(bytes));
    *run = (struct journal_run){.count = count, .bytes = bytes};
    run->lines = memcpy(&run->starts[count + 1], lines, size);
    run->starts[0] = 0;
    for (size_t i = 0; i < count; i++)
        run->starts[i + 1] = (uint32_t)(strchr(lines + run->starts[i], '\n') + 1 - lines);
    return run;
}

void journal_cache_add(struct journal_cache *cache, const void *owner, struct journal_place after,
                       int64_t first, const char *lines)
{
    struct journal_run *run = new_run(lines);
    run->owner = owner;
    run->first = first;
    run->after = after;
    if (after.position >= first)
        run->after.position = first - 1;
    struct journal_run *oldest = TAILQ_LAST(&cache->runs, journal_runs);
    while (oldest &&
           (cache->count == RUNS_MAX || cache->bytes + run->bytes > LIMIT_JOURNAL_CACHE_BYTES)) {
        struct journal_run *newer = TAILQ_PREV(oldest, journal_runs, link);
        drop(cache, oldest);
        oldest = newer;
    }
    TAILQ_INSERT_HEAD(&cache->runs, run, link);
    cache->count++;
    cache->bytes += run->bytes;
}

const struct journal_run *journal_cache_find(struct journal_cache *cache, const void *owner,
                                             struct journal_place place)
{
    struct journal_run *run = NULL;
    TAILQ_FOREACH (run, &cache->runs, link) {
        if (run->owner == owner && run->after.server == place.server &&
            run->after.position <= place.position &&
            place.position + 1 < run->first + (int64_t)run->count) {
            TAILQ_REMOVE(&cache->runs, run, link);
            TAILQ_INSERT_HEAD(&cache->runs, run, link);
            break;
        }
    }
    return run;
}

void journal_cache_forget(struct journal_cache *cache, const void *owner, int64_t position)
{
    struct journal_run *next = TAILQ_FIRST(&cache->runs);
    for (struct journal_run *run = next; run; run = next) {
        next = TAILQ_NEXT(run, link);
        if (run->owner == owner && run->first + (int64_t)run->count - 1 <= position)
            drop(cache, run);
    }
}

size_t journal_run_line_at(const struct journal_run *run, size_t offset)
{
    size_t low = 0;
    size_t high = run->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (run->starts[middle + 1] <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
