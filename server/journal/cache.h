/* The tuples that a node's readers have fetched last, from all its journals. A reader keeps no
 * tuples of its own, so their memory does not grow with the number of readers. */
#pragma once

#include <stddef.h>
#include <sys/queue.h>

#include "journal/place.h"

/* Tuples with consecutive positions. */
struct journal_run {
    TAILQ_ENTRY(journal_run) link;
    const void *owner;
    struct journal_place after; /* the lowest place whose next tuple is in this run */
    int64_t first;
    size_t count;
    const char *lines;
    size_t bytes;      /* of the whole allocation */
    uint32_t starts[]; /* where each line begins, and then where the last one ends */
};

struct journal_cache {
    TAILQ_HEAD(journal_runs, journal_run) runs; /* the last used comes first */
    size_t count;
    size_t bytes;
};

void journal_cache_init(struct journal_cache *cache);

/* Copies `lines`, which are whole and begin at position `first`. Other runs may go. */
void journal_cache_add(struct journal_cache *cache, const void *owner, struct journal_place after,
                       int64_t first, const char *lines);

/* The run with the tuple that follows `place`, or NULL. */
const struct journal_run *journal_cache_find(struct journal_cache *cache, const void *owner,
                                             struct journal_place place);

/* Drops the owner's runs that have no tuple after `position`; with INT64_MAX, all of them. */
void journal_cache_forget(struct journal_cache *cache, const void *owner, int64_t position);

/* The index of the line that has the byte at `offset`, or `count` for an offset past the end. */
size_t journal_run_line_at(const struct journal_run *run, size_t offset);
