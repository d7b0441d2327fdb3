#include "journal/journal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "journal/fetch.h"

struct journals *journals_new(uv_loop_t *loop, struct store_config config, int64_t lease_ms)
{
    struct journals *journals = check_alloc(calloc(1, sizeof *journals));
    journals->connection = journal_connection_new(loop, config, lease_ms);
    journal_cache_init(&journals->cache);
    return journals;
}

void journals_free(struct journals *journals)
{

    CHECK(LIST_EMPTY(&journals->all));
    journal_connection_free(journals->connection);
    free(journals);
}

static struct journal *new_journal(struct journals *journals, const char *group)
{
    struct journal *journal = check_alloc(calloc(1, sizeof *journal));
    journal->journals = journals;
    (void)snprintf(journal->group, sizeof journal->group, "%s", group);
    TAILQ_INIT(&journal->readers);
    fetch_init(journal);
    LIST_INSERT_HEAD(&journals->all, journal, link);
    return journal;
}

struct journal *journal_hold(struct journals *journals, const char *group)
{
    struct journal *journal = LIST_FIRST(&journals->all);
    while (journal && strcmp(journal->group, group) != 0)
        journal = LIST_NEXT(journal, link);
    if (!journal)
        journal = new_journal(journals, group);
    journal->holders++;
    return journal;
}

void journal_release(struct journal *journal)
{
    if (--journal->holders > 0)
        return;
    journal_call_cancel(&journal->fetch);
    journal_cache_forget(&journal->journals->cache, journal, INT64_MAX);
    LIST_REMOVE(journal, link);
    free(journal);
}

struct journal_stats journal_stats(const struct journal *journal)
{
    struct journal_stats stats = {.delivered_bytes = journal->delivered_bytes,
                                  .overtaken = journal->overtaken};
    const struct journal_reader *reader = NULL;
    TAILQ_FOREACH (reader, &journal->readers, link)
        stats.consumers += !reader->lossy;
    return stats;
}
