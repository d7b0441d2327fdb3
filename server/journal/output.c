#include "journal/output.h"

#include <stdlib.h>

#include "base/check.h"
#include "base/clock.h"
#include "election/service.h"
#include "journal/fetch.h"
#include "log/log.h"

#define RECORD_EVERY_MS 200
#define CLOSE_LOOK_EVERY_MS 5

struct output_consumer {
    LIST_ENTRY(output_consumer) link;
    struct journal_output *output; /* NULL once that has gone */
    struct journal_reader *reader;
    cursor_queue_function *queue;
    bool keeps_start; /* it has asked for a start of its own, and has yet to go there */
    struct journal_place received; /* what has left the kernel too */
    /* A place that it was given, which is received once this many bytes have left the kernel. */
    struct journal_place awaited;
    uint64_t awaited_bytes;
};

struct journal_output {
    LIST_ENTRY(journal_output) link;
    struct journal *journal;
    struct group *group;
    struct service *service;
    LIST_HEAD(, output_consumer) consumers;
    uv_timer_t timer;
    int64_t stop_timeout_ms;
    bool allowed;
    enum service_state state;
    int64_t flush_by_ms;

    struct journal_call record;
    struct journal_place received; /* by all consumers in this leadership; unknown at first */
    struct journal_place sent;     /* by the last attempt to record */
    bool unrecorded;
};

static void set_received(struct journal_output *output, struct journal_place place)
{
    output->received = place;
    output->unrecorded = true;
    journal_call_schedule(&output->record, clock_now_ms());
}

/* Returns whether more of what the consumer has taken is still on its way. */
static bool look_at_queue(struct output_consumer *consumer)
{
    const struct journal_reader *reader = consumer->reader;
    struct cursor_queue queue =
        consumer->queue ? consumer->queue(reader->user) : (struct cursor_queue){0};
    if (queue.bytes == 0 || reader->given_bytes >= consumer->awaited_bytes + queue.bytes) {
        consumer->received = queue.bytes == 0 ? reader->given : consumer->awaited;
        consumer->awaited = reader->given;
        consumer->awaited_bytes = reader->given_bytes;
    }
    return !queue.abandoned &&
           (queue.bytes > 0 || reader->offset > 0 || reader->given_bytes < reader->taken_bytes);
}

/* Moves `received` to the slowest consumer. Returns whether all have what they took. */
static bool follow_consumers(struct journal_output *output)
{
    bool flushed = true;
    const struct output_consumer *slowest = NULL;
    struct output_consumer *consumer = NULL;
    LIST_FOREACH (consumer, &output->consumers, link) {
        if (consumer->reader->lossy || consumer->reader->ending)
            continue;
        flushed &= !look_at_queue(consumer);
        if (!slowest || consumer->received.position < slowest->received.position)
            slowest = consumer;
    }
    if (slowest && slowest->received.position != 0 &&
        !journal_place_equals(slowest->received, output->received))
        set_received(output, slowest->received);
    return flushed;
}

static void end_half_lines(struct journal_output *output)
{
    struct output_consumer *consumer = NULL;
    LIST_FOREACH (consumer, &output->consumers, link)
        if (consumer->reader->offset > 0)
            fetch_end_reader(consumer->reader, CURSOR_CUT_OFF,
                             "the consumer was inside a line when the leadership ended");
}

/* After the wait for consumers, the record gets one more lease: the journal's connection can be
 * down while the election's is up. */
static void try_to_close(struct journal_output *output, bool flushed, int64_t now_ms)
{
    int64_t lease_ms = journal_connection_lease_ms(output->record.connection);
    bool late = now_ms >= time_min(output->flush_by_ms + lease_ms, group_kill_at_ms(output->group));
    if (!late && (output->unrecorded || (!flushed && now_ms < output->flush_by_ms)))
        return;
    if (output->unrecorded || !flushed)
        log_warn("the next leader will repeat tuples", LOG_TEXT("group", output->journal->group),
                 LOG_TEXT("reason", output->unrecorded
                                        ? journal_call_obstacle(&output->record)
                                        : "a consumer has not received all that it was given"));
    end_half_lines(output);
    uv_timer_stop(&output->timer);
    output->state = SERVICE_WAITING;
    service_closed(output->service);
}

static void on_timer(uv_timer_t *timer)
{
    struct journal_output *output = timer->data;
    bool flushed = follow_consumers(output);
    if (output->state == SERVICE_STOPPING)
        try_to_close(output, flushed, clock_now_ms());
    else if (LIST_EMPTY(&output->consumers))
        uv_timer_stop(timer);
}

static void start_consumer(struct output_consumer *consumer)
{
    struct journal_output *output = consumer->output;
    struct journal_reader *reader = consumer->reader;
    if (reader->ending || !output->allowed || output->state != SERVICE_RUNNING)
        return;
    if (!consumer->keeps_start)
        fetch_seek(reader, "output");
    if (!consumer->keeps_start && output->received.position != 0) {
        reader->state = CURSOR_IDLE;
        reader->place = output->received;
    }
    consumer->keeps_start = reader->paused = false;
    consumer->received = consumer->awaited = (struct journal_place){0};
    consumer->awaited_bytes = 0;
    reader->wake(reader->user);
    if (!uv_is_active((uv_handle_t *)&output->timer))
        uv_timer_start(&output->timer, on_timer, RECORD_EVERY_MS, RECORD_EVERY_MS);
}

static void start_consumers(struct journal_output *output)
{
    struct output_consumer *consumer = NULL;
    LIST_FOREACH (consumer, &output->consumers, link)
        if (consumer->reader->paused)
            start_consumer(consumer);
}

/* Another node may have led since, so what this one knew of the position no longer counts. */
static void on_start(void *user, int64_t epoch)
{
    struct journal_output *output = user;
    (void)epoch;
    journal_call_cancel(&output->record);
    output->received = (struct journal_place){0};
    output->unrecorded = false;
    output->state = SERVICE_RUNNING;
    start_consumers(output);
}

static void on_stop(void *user)
{
    struct journal_output *output = user;
    struct output_consumer *consumer = NULL;
    LIST_FOREACH (consumer, &output->consumers, link) {
        consumer->reader->paused = true;
        consumer->reader->waiting = false;
    }
    output->state = SERVICE_STOPPING;
    output->flush_by_ms = clock_now_ms() + output->stop_timeout_ms;
    uv_timer_start(&output->timer, on_timer, 0, CLOSE_LOOK_EVERY_MS);
}

static void on_timer_closed(uv_handle_t *timer)
{
    free(timer->data);
}

static void output_free(void *user)
{
    struct journal_output *output = user;
    end_half_lines(output);
    struct output_consumer *consumer = NULL;
    LIST_FOREACH (consumer, &output->consumers, link) {
        fetch_end_reader(consumer->reader, CURSOR_ENDED, "this node has left the group");
        consumer->reader->group = NULL;
        consumer->output = NULL;
    }
    journal_call_cancel(&output->record);
    journal_release(output->journal);
    LIST_REMOVE(output, link);
    uv_close((uv_handle_t *)&output->timer, on_timer_closed);
}

static const struct service_ops service_ops = {
    .kind = "journal",
    .passive = true,
    .start = on_start,
    .stop = on_stop,
    .removed = output_free,
};

static bool prepare_record(void *user, struct journal_query *query)
{
    struct journal_output *output = user;
    output->sent = output->received;
    query->function = "record_output";
    json_add_integer(query->request, "server", output->sent.server);
    json_add_integer(query->request, "position", output->sent.position);
    return true;
}

static void on_recorded(void *user, const cJSON *reply, const char *text)
{
    struct journal_output *output = user;
    (void)reply;
    (void)text;
    output->unrecorded = !journal_place_equals(output->sent, output->received);
    if (output->unrecorded)
        journal_call_schedule(&output->record, clock_now_ms());
}

struct journal_output *journal_output_new(struct journals *journals, struct group *group,
                                          struct error *error)
{
    struct journal_output *output = check_alloc(calloc(1, sizeof *output));
    output->service = service_add(group, "journal", &service_ops, output, error);
    if (!output->service) {
        free(output);
        return NULL;
    }
    output->group = group;
    output->journal = journal_hold(journals, group_name(group));
    output->record = (struct journal_call){.connection = journals->connection,
                                           .group = output->journal->group,
                                           .prepare = prepare_record,
                                           .done = on_recorded,
                                           .user = output};
    CHECK(uv_timer_init(journal_connection_loop(journals->connection), &output->timer) == 0);
    output->timer.data = output;
    LIST_INSERT_HEAD(&journals->outputs, output, link);
    return output;
}

void journal_output_close(struct journal_output *output)
{
    service_remove(output->service);
}

void journal_outputs_free(struct journals *journals)
{
    while (!LIST_EMPTY(&journals->outputs))
        output_free(LIST_FIRST(&journals->outputs));
}

void journal_output_configure(struct journal_output *output, int64_t stop_timeout_ms)
{
    output->stop_timeout_ms = stop_timeout_ms;
}

void journal_output_allow(struct journal_output *output)
{
    output->allowed = true;
    start_consumers(output);
}

struct output_consumer *journal_output_add(struct journal_output *output,
                                           struct journal_reader *reader,
                                           const struct cursor_request *request)
{
    struct output_consumer *consumer = check_alloc(malloc(sizeof *consumer));
    *consumer = (struct output_consumer){
        .output = output,
        .reader = reader,
        .queue = request->queue,
        .keeps_start = request->from == CURSOR_FROM_OLDEST ||
                       (request->from == CURSOR_FROM_NOW && output->state == SERVICE_RUNNING),
    };
    reader->group = output->group;
    reader->paused = true;
    LIST_INSERT_HEAD(&output->consumers, consumer, link);
    start_consumer(consumer);
    return consumer;
}

void journal_output_remove(struct output_consumer *consumer)
{
    if (consumer->output) {
        LIST_REMOVE(consumer, link);
        /* It has been told of the gap. The next would meet the same one, and so on for ever. */
        if (consumer->reader->state == CURSOR_GAP)
            set_received(consumer->output, (struct journal_place){0});
    }
    free(consumer);
}
