/* Where a reader stands in a journal. sql/migrations/003_journal.sql explains positions. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zero stands for a place that is not known. */
struct journal_place {
    int64_t server;   /* that gave out the position, which another server may have lost */
    int64_t position; /* of the last tuple that the reader has */
};

static inline bool journal_place_equals(struct journal_place a, struct journal_place b)
{
    return a.server == b.server && a.position == b.position;
}
