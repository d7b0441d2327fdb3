/* A group's stream in the database, as one node sees it. A candidate adds its input with
 * journal/writer.h, any node reads with journal/reader.h, and journal/output.h makes the leader's
 * output of such readers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <uv.h>

#include "store/config.h"

/* All the journals of a node. */
struct journals;
struct journal;

struct journal_stats {
    size_t consumers;         /* without lossy ones, like the next two */
    uint64_t delivered_bytes; /* summed over consumers */
    uint64_t overtaken;       /* consumers that were ended by a gap after they had begun */
};

/* It does not connect yet. The texts of `config` must outlive it. */
struct journals *journals_new(uv_loop_t *loop, struct store_config config, int64_t lease_ms);

/* Every journal must have been released. The loop must run once more. */
void journals_free(struct journals *journals);

/* The one object for this group, which lasts until each hold has been released. */
struct journal *journal_hold(struct journals *journals, const char *group);
void journal_release(struct journal *journal);

struct journal_stats journal_stats(const struct journal *journal);
