#include "journal/receipt.h"

#include <stdlib.h>

#include "base/check.h"
#include "base/clock.h"
#include "stream/spool.h"

struct receipt_range {
    STAILQ_ENTRY(receipt_range) link;
    uint64_t first; /* the stream's tuples first <= number < end */
    uint64_t end;
};

struct receipts {
    struct journal_call *append;
    const struct stream *stream;
    LIST_HEAD(, receipt) all;
    uv_timer_t timer; /* for their timeouts */
    int64_t committed_ms;
    struct error failure; /* of every new receipt */
};

static void fail(struct receipt *receipt, const struct error *error)
{
    if (receipt->all_committed || receipt->failure.kind != ERROR_NONE)
        return;
    receipt->failure = *error;
    receipt->wake(receipt->user);
}

static void on_timer(uv_timer_t *timer)
{
    struct receipts *receipts = timer->data;
    struct spool spool = spool_state(receipts->stream);
    int64_t now_ms = clock_now_ms();
    int64_t next_ms = TIME_NEVER;
    struct receipt *receipt = NULL;
    LIST_FOREACH (receipt, &receipts->all, link) {
        /* With nothing to commit, a producer that has no space is waiting for a consumer. */
        if (receipt->waiting_since_ms == TIME_NEVER ||
            (!receipt->awaits_commit && spool.committed == spool.end))
            continue;
        int64_t due_ms =
            time_max(receipt->waiting_since_ms, receipts->committed_ms) + receipt->timeout_ms;
        if (now_ms < due_ms) {
            next_ms = time_min(next_ms, due_ms);
            continue;
        }
        struct error error;
        error_set(&error, ERROR_UNAVAILABLE, "the journal did not answer in time: %s",
                  journal_call_obstacle(receipts->append));
        fail(receipt, &error);
    }
    if (next_ms != TIME_NEVER)
        uv_timer_start(timer, on_timer, (uint64_t)clock_timeout_ms(next_ms, now_ms), 0);
}

static void begin_wait(struct receipt *receipt)
{
    receipt->waiting_since_ms = clock_now_ms();
    uv_timer_t *timer = &receipt->receipts->timer;
    int timeout_ms = clock_timeout_ms(receipt->timeout_ms, 0);
    if (!uv_is_active((uv_handle_t *)timer) || uv_timer_get_due_in(timer) > (uint64_t)timeout_ms)
        uv_timer_start(timer, on_timer, (uint64_t)timeout_ms, 0);
}

struct receipts *receipts_new(struct journal_call *append, const struct stream *stream)
{
    struct receipts *receipts = check_alloc(malloc(sizeof *receipts));
    *receipts = (struct receipts){.append = append, .stream = stream, .timer.data = receipts};
    CHECK(uv_timer_init(journal_connection_loop(append->connection), &receipts->timer) == 0);
    return receipts;
}

static void on_timer_closed(uv_handle_t *timer)
{
    free(timer->data);
}

void receipts_free(struct receipts *receipts)
{
    struct error left;
    error_set(&left, ERROR_NOT_FOUND, "this node has left the group");
    struct receipt *receipt = NULL;
    LIST_FOREACH (receipt, &receipts->all, link) {
        fail(receipt, &left);
        receipt->receipts = NULL;
    }
    uv_close((uv_handle_t *)&receipts->timer, on_timer_closed);
}

void receipts_fail(struct receipts *receipts, const struct error *error)
{
    struct receipt *receipt = NULL;
    LIST_FOREACH (receipt, &receipts->all, link)
        fail(receipt, error);
    receipts->failure = *error;
}

static void drop_oldest_range(struct receipt *receipt)
{
    struct receipt_range *range = STAILQ_FIRST(&receipt->uncommitted);
    STAILQ_REMOVE_HEAD(&receipt->uncommitted, link);
    free(range);
}

static void count_share(struct receipt *receipt, uint64_t first, uint64_t end, const char *outcomes)
{
    for (struct receipt_range *range = NULL; (range = STAILQ_FIRST(&receipt->uncommitted));) {
        for (; range->first < range->end && range->first < end; range->first++) {
            bool is_new = !outcomes || outcomes[range->first - first] == 'n';
            receipt->accepted += is_new;
            receipt->duplicates += !is_new;
            receipt->conflicts += !is_new && outcomes[range->first - first] == 'c';
        }
        if (range->first < range->end)
            return;
        drop_oldest_range(receipt);
    }
}

void receipts_note_commit(struct receipts *receipts, uint64_t first, uint64_t end,
                          const char *outcomes)
{
    receipts->committed_ms = clock_now_ms();
    struct receipt *receipt = NULL;
    LIST_FOREACH (receipt, &receipts->all, link) {
        count_share(receipt, first, end, outcomes);
        if (receipt->awaits_commit && receipt->awaited_end <= end) {
            receipt->awaits_commit = false;
            receipt->all_committed = true;
            receipt->waiting_since_ms = TIME_NEVER;
            receipt->wake(receipt->user);
        }
    }
}

struct receipt *receipt_open(struct receipts *receipts, int64_t timeout_ms, stream_wake *wake,
                             void *user)
{
    struct receipt *receipt = check_alloc(malloc(sizeof *receipt));
    *receipt = (struct receipt){.failure = receipts->failure,
                                .receipts = receipts,
                                .wake = wake,
                                .user = user,
                                .timeout_ms = timeout_ms,
                                .waiting_since_ms = TIME_NEVER};
    STAILQ_INIT(&receipt->uncommitted);
    LIST_INSERT_HEAD(&receipts->all, receipt, link);
    return receipt;
}

void receipt_close(struct receipt *receipt)
{
    if (receipt->receipts)
        LIST_REMOVE(receipt, link);
    while (!STAILQ_EMPTY(&receipt->uncommitted))
        drop_oldest_range(receipt);
    free(receipt);
}

static void add_range(struct receipt *receipt, uint64_t first, uint64_t end)
{
    if (STAILQ_EMPTY(&receipt->uncommitted) || receipt->newest->end != first) {
        receipt->newest = check_alloc(malloc(sizeof *receipt->newest));
        receipt->newest->first = first;
        STAILQ_INSERT_TAIL(&receipt->uncommitted, receipt->newest, link);
    }
    receipt->newest->end = end;
}

void receipt_note_write(struct receipt *receipt, uint64_t count, bool full)
{
    if (count > 0) {
        uint64_t end = spool_state(receipt->receipts->stream).end;
        add_range(receipt, end - count, end);
        journal_call_schedule(receipt->receipts->append, clock_now_ms());
    }
    if (!full)
        receipt->waiting_since_ms = TIME_NEVER;
    else if (count > 0 || receipt->waiting_since_ms == TIME_NEVER)
        begin_wait(receipt);
}

void receipt_await_commit(struct receipt *receipt)
{
    if (receipt->awaits_commit || receipt->all_committed)
        return;
    receipt->awaits_commit = true;
    receipt->awaited_end = spool_state(receipt->receipts->stream).end;
    begin_wait(receipt);
    journal_call_schedule(receipt->receipts->append, clock_now_ms());
}
