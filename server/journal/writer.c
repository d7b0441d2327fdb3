#include "journal/writer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/check.h"
#include "base/clock.h"
#include "journal/batch.h"
#include "journal/checkpoints.h"
#include "journal/fetch.h"
#include "log/log.h"
#include "stream/spool.h"

#define BLOCKS_MIN 8 /* so that pruning a block leaves most of a small journal */
#define IDLE_MIN_MS 100
#define SHRINK_FACTOR 4
#define QUICK_BATCH_MS 1000 /* twice that is still well within the shortest timeout */

struct journal_writer {
    LIST_ENTRY(journal_writer) link;
    struct journal *journal;
    struct stream *stream;
    journal_writer_opened *opened;
    void *user;
    struct journal_call call;
    struct receipts *receipts;
    struct error refusal;
    int64_t stop_timeout_ms;
    int64_t stop_by_ms; /* 0 until the node shuts down */

    bool is_open;
    unsigned settings_version; /* rises with each change of the settings */
    unsigned sent_version;
    unsigned joined_version;   /* the last that the journal has taken */
    int64_t start;             /* the journal's start_position, which tells it from a later one */
    struct journal_place last; /* where the journal ended after the last batch with tuples */

    struct batch batch; /* under way; it has no lines while the call is open_journal() */
    size_t max_bytes;   /* of the next batch */
    int64_t sent_ms;
    uint64_t counted; /* the stream's tuples before this one have committed at least once */
    struct checkpoints checkpoints;
    struct journal_writer_stats stats;
};

static uint64_t uncommitted(const struct journal_writer *writer)
{
    struct spool spool = spool_state(writer->stream);
    return spool.end - spool.committed;
}

static void prepare_open(struct journal_writer *writer, struct journal_query *query)
{
    const struct stream_options *options = stream_options(writer->stream);
    writer->sent_version = writer->settings_version;
    query->function = "open_journal";
    json_add_text(query->request, "format",
                  options->format == STREAM_FORMAT_JSON ? "json" : "text");
    json_add_text(query->request, "key", options->key);
    json_add_integer(query->request, "position", writer->last.position);
    json_add(query->request, "joining",
             cJSON_CreateBool(writer->joined_version != writer->settings_version));
    cJSON *limits = json_add(query->request, "limits", json_object());
    json_add_integer(limits, "period_ms", options->period_ms);
    json_add_integer(limits, "keep_ms", options->journal_ms);
    json_add_integer(limits, "size_bytes", options->journal_size_bytes);
}

static bool prepare(void *user, struct journal_query *query)
{
    struct journal_writer *writer = user;
    /* The last batch got no reply. If it took too long for the server, so would its repeats. */
    if (writer->batch.bytes > 0)
        writer->max_bytes = writer->batch.bytes / SHRINK_FACTOR + 1;
    batch_free(&writer->batch);
    json_add_integer(query->request, "server", writer->last.server);
    if (!writer->is_open) {
        prepare_open(writer, query);
        return true;
    }
    int64_t share = stream_options(writer->stream)->journal_size_bytes / BLOCKS_MIN;
    writer->batch = batch_make(writer->stream, MIN((size_t)share, writer->max_bytes));
    writer->sent_ms = clock_now_ms();
    query->function = "append_journal";
    query->texts[0] = writer->batch.keys;
    query->texts[1] = writer->batch.lines;
    json_add_integer(query->request, "start", writer->start);
    json_add_text(query->request, "lowest", writer->batch.lowest);
    json_add_text(query->request, "highest", writer->batch.highest);
    json_add(query->request, "ascending", cJSON_CreateBool(writer->batch.ascending));
    return true;
}

static void rewind_to(struct journal_writer *writer, int64_t survived, int64_t pruned)
{
    struct spool spool = spool_state(writer->stream);
    struct checkpoints *checkpoints = &writer->checkpoints;
    uint64_t lost = checkpoints_first_lost(checkpoints, survived, 0, spool.committed);
    uint64_t first = checkpoints_first_lost(checkpoints, survived, pruned, spool.committed);
    checkpoints_rewind(checkpoints, first);
    first = first > spool.first ? first : spool.first;
    log_warn("the database has lost commits; writing tuples to the journal again",
             LOG_TEXT("group", writer->journal->group),
             LOG_NUMBER("tuples", spool.committed - first),
             LOG_NUMBER("too_old_at_most", first - lost));
    writer->last.position = survived;
    spool_set_committed(writer->stream, first);
}

static void on_opened(struct journal_writer *writer, const cJSON *reply)
{
    if (writer->sent_version != writer->settings_version)
        return;
    if (json_member(reply, "error")) {
        error_set(&writer->refusal, ERROR_CONFLICT, "%s", json_text(reply, "detail", ""));
        receipts_fail(writer->receipts, &writer->refusal);
        writer->opened(writer->user, &writer->refusal);
        return;
    }
    if (json_integer(reply, "survived") < writer->last.position)
        rewind_to(writer, json_integer(reply, "survived"), json_integer(reply, "pruned"));
    writer->is_open = true;
    writer->joined_version = writer->settings_version;
    writer->last.server = json_integer(reply, "server");
    writer->start = json_integer(reply, "start");
    writer->opened(writer->user, NULL);
}

static void count_batch(struct journal_writer *writer, const char *outcomes)
{
    const struct batch *batch = &writer->batch;

    for (uint64_t number = batch->first; number < batch->end; number++) {
        bool is_new = !outcomes || outcomes[number - batch->first] == 'n';
        if (number < writer->counted) {
            writer->stats.restored += is_new;
        } else {
            writer->stats.written += is_new;
            writer->stats.duplicates += !is_new;
            writer->stats.conflicts += !is_new && outcomes[number - batch->first] == 'c';
        }
    }
    if (writer->counted < batch->end)
        writer->counted = batch->end;
}

static void on_appended(struct journal_writer *writer, const cJSON *reply)
{
    struct batch *batch = &writer->batch;
    const char *outcomes = json_text(reply, "outcomes", NULL);
    if (outcomes) {
        CHECK(strlen(outcomes) <= batch->end - batch->first);
        batch->end = batch->first + strlen(outcomes); /* the rest goes into the next batch */
    }
    int64_t before = json_integer(reply, "before");
    struct journal_place end = {writer->last.server, json_integer(reply, "last")};
    bool has_tuples = batch->end > batch->first;
    if (has_tuples) {
        checkpoints_add(&writer->checkpoints, (struct checkpoint){batch->first, before},
                        spool_state(writer->stream).first);
        writer->last = end;
        if (clock_now_ms() - writer->sent_ms < QUICK_BATCH_MS)
            writer->max_bytes = MIN(2 * writer->max_bytes, LIMIT_JOURNAL_BATCH_BYTES);
        count_batch(writer, outcomes);
        spool_set_committed(writer->stream, batch->end);
    }
    fetch_note_write(writer->journal, before, end, has_tuples && !outcomes ? batch->lines : NULL);
    receipts_note_commit(writer->receipts, batch->first, batch->end, outcomes);
}

static void on_reply(void *user, const cJSON *reply, const char *text)
{
    struct journal_writer *writer = user;
    (void)text;
    bool was_append = writer->batch.lines != NULL;
    if (!was_append)
        on_opened(writer, reply);
    else if (json_is_true(reply, "must_open"))
        writer->is_open = false;
    else
        on_appended(writer, reply);
    batch_free(&writer->batch);
    if (writer->refusal.kind != ERROR_NONE)
        return;

    bool busy = !was_append || !writer->is_open || uncommitted(writer) > 0 ||
                json_is_true(reply, "must_prune");
    int64_t idle_ms =
        time_min(journal_connection_lease_ms(writer->call.connection),
                 time_max(stream_options(writer->stream)->journal_ms / 2, IDLE_MIN_MS));
    journal_call_schedule(&writer->call, clock_now_ms() + (busy ? 0 : idle_ms));
}

struct journal_writer *journal_writer_new(struct journals *journals, const char *group,
                                          struct stream *stream, journal_writer_opened *opened,
                                          void *user)
{
    struct journal_writer *writer = check_alloc(calloc(1, sizeof *writer));
    writer->journal = journal_hold(journals, group);
    writer->stream = stream;
    writer->max_bytes = LIMIT_JOURNAL_BATCH_BYTES;
    writer->opened = opened;
    writer->user = user;
    writer->call = (struct journal_call){.connection = journals->connection,
                                         .group = writer->journal->group,
                                         .prepare = prepare,
                                         .done = on_reply,
                                         .user = writer};
    writer->receipts = receipts_new(&writer->call, stream);
    LIST_INSERT_HEAD(&journals->writers, writer, link);
    return writer;
}

void journal_writer_free(struct journal_writer *writer)
{
    if (uncommitted(writer) > 0)
        log_warn("tuples dropped that were not yet in the journal",
                 LOG_TEXT("group", writer->journal->group),
                 LOG_NUMBER("tuples", uncommitted(writer)));
    receipts_free(writer->receipts);
    journal_call_cancel(&writer->call);
    batch_free(&writer->batch);
    checkpoints_free(&writer->checkpoints);
    journal_release(writer->journal);
    LIST_REMOVE(writer, link);
    free(writer);
}

void journal_writers_free(struct journals *journals)
{
    struct journal_writer *next = LIST_FIRST(&journals->writers);
    for (struct journal_writer *writer = next; writer; writer = next) {
        next = LIST_NEXT(writer, link);
        journal_writer_free(writer);
    }
}

void journal_writer_configure(struct journal_writer *writer, int64_t stop_timeout_ms)
{
    writer->stop_timeout_ms = stop_timeout_ms;
    writer->settings_version++;
    writer->is_open = false;
    journal_call_schedule(&writer->call, clock_now_ms());
}

bool journal_writers_finish(struct journals *journals, int64_t *until_ms, struct error *error)
{
    bool in_time = true;
    int64_t now_ms = clock_now_ms();
    struct journal_writer *writer = NULL;
    LIST_FOREACH (writer, &journals->writers, link) {
        if (writer->stop_by_ms == 0)
            writer->stop_by_ms = now_ms + writer->stop_timeout_ms;
        if (uncommitted(writer) == 0 || journal_writer_refusal(writer))
            continue;
        *until_ms = time_max(*until_ms, writer->stop_by_ms);
        if (now_ms >= writer->stop_by_ms)
            in_time = error_set(error, ERROR_SYSTEM,
                                "%" PRIu64 " tuples of group \"%s\" did not reach its journal: %s",
                                uncommitted(writer), writer->journal->group,
                                journal_call_obstacle(&writer->call));
    }
    return in_time;
}

const struct error *journal_writer_refusal(const struct journal_writer *writer)
{
    return writer->refusal.kind != ERROR_NONE ? &writer->refusal : NULL;
}

struct journal_writer_stats journal_writer_stats(const struct journal_writer *writer)
{
    struct journal_writer_stats stats = writer->stats;
    stats.uncommitted = uncommitted(writer);
    return stats;
}

const struct journal *journal_writer_journal(const struct journal_writer *writer)
{
    return writer->journal;
}

struct receipt *journal_writer_open_receipt(struct journal_writer *writer, int64_t timeout_ms,
                                            stream_wake *wake, void *user)
{
    return receipt_open(writer->receipts, timeout_ms, wake, user);
}

bool journal_writers_exist(const struct journals *journals)
{
    return !LIST_EMPTY(&journals->writers);
}
