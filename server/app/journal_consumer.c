#include <stdlib.h>

#include "app/consumer_kind.h"
#include "app/hosted_group.h"
#include "app/task.h"
#include "base/check.h"

struct journal_consumer {
    struct consumer base;
    struct journal_reader *reader;  /* it asks nothing of the database before its first peek */
    struct output_consumer *output; /* NULL unless it is part of the leader's output */
    enum cursor_state search;       /* for the journal: SEEKING, IDLE if found, or else ENDED */
    struct task *task;              /* of that search */
    stream_wake *wake;
    void *user;
};

static struct journal_reader *reader_of(const struct consumer *consumer)
{
    return ((const struct journal_consumer *)consumer)->reader;
}

static void close_reader(struct consumer *base, int64_t now_ms)
{
    struct journal_consumer *consumer = (struct journal_consumer *)base;
    (void)now_ms;
    task_cancel(consumer->task);
    if (consumer->output)
        journal_output_remove(consumer->output);
    journal_reader_close(consumer->reader);
    free(consumer);
}

static enum cursor_state peek(struct consumer *base, size_t max_bytes, int64_t now_ms,
                              struct cursor_run *run)
{
    const struct journal_consumer *consumer = (struct journal_consumer *)base;
    return consumer->search == CURSOR_IDLE
               ? journal_reader_peek(consumer->reader, max_bytes, now_ms, run)
               : consumer->search;
}

static enum cursor_state peek_tuple(struct consumer *base, int64_t now_ms, struct cursor_run *run,
                                    struct key *key)
{
    const struct journal_consumer *consumer = (struct journal_consumer *)base;
    return consumer->search == CURSOR_IDLE
               ? journal_reader_peek_tuple(consumer->reader, now_ms, run, key)
               : consumer->search;
}

static void advance(struct consumer *consumer, size_t size, int64_t now_ms)
{
    (void)now_ms;
    journal_reader_advance(reader_of(consumer), size);
}

static const struct stream_options *options(const struct consumer *consumer)
{
    return journal_reader_options(reader_of(consumer));
}

static bool is_cut_off(const struct consumer *consumer)
{
    return journal_reader_has_failed(reader_of(consumer));
}

static bool is_caught_up(const struct consumer *consumer)
{
    return journal_reader_is_caught_up(reader_of(consumer));
}

static void explain(const struct consumer *consumer, struct error *error)
{
    journal_reader_explain(reader_of(consumer), error);
}

static void held_keys(const struct consumer *consumer, struct key *oldest, struct key *newest)
{
    journal_reader_held_keys(reader_of(consumer), oldest, newest);
}

static const struct consumer_kind kind = {
    .close = close_reader,
    .peek = peek,
    .peek_tuple = peek_tuple,
    .advance = advance,
    .options = options,
    .is_cut_off = is_cut_off,
    .is_caught_up = is_caught_up,
    .explain = explain,
    .held_keys = held_keys,
};

/* Without an answer the consumer goes to the leader, which serves both kinds of stream. */
static void on_searched(void *user, cJSON *journal, const struct error *error)
{
    struct journal_consumer *consumer = user;
    (void)error;
    consumer->task = NULL;
    consumer->search = cJSON_IsObject(journal) ? CURSOR_IDLE : CURSOR_ENDED;
    cJSON_Delete(journal);
    consumer->wake(consumer->user);
}

struct consumer *journal_consumer_open(struct app *app, const struct group *group,
                                       const struct cursor_request *request, struct error *error)
{
    struct journal_reader *reader =
        journal_reader_open(app->journals, group_name(group), request, error);
    if (!reader)
        return NULL;
    struct journal_consumer *consumer = check_alloc(malloc(sizeof *consumer));
    *consumer = (struct journal_consumer){
        .base = {&kind, request->port == CURSOR_OUT},
        .reader = reader,
        .search = hosted_writer(group) ? CURSOR_IDLE : CURSOR_SEEKING,
        .wake = request->wake,
        .user = request->user,
    };
    if (consumer->search == CURSOR_SEEKING)
        consumer->task =
            task_start(app, operation_find_journal(group_name(group)), on_searched, consumer);
    else if (request->port == CURSOR_OUT)
        consumer->output = journal_output_add(hosted_output(group), reader, request);
    return &consumer->base;
}
