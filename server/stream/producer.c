#include "stream/producer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "stream/admit.h"
#include "stream/lag.h"
#include "stream/long_line.h"
#include "stream/memory_budget.h"
#include "stream/position.h"
#include "stream/resume.h"

#define FRAME_BYTES (BOM_SIZE + 2) /* what may surround a tuple: a BOM and CRLF */
#define KEPT_PARTIAL_BYTES 4096

/* These count the lines in a row that missed the shape. If learning it anew does not help, it is
 * not tried for a while, so that a feed of mixed shapes pays almost nothing for it. */
#define SCANS_TO_LEARN 4
#define SCANS_TO_GIVE_UP 8
#define SCANS_TO_RETRY 512

/* What is the same for all lines of one write. */
struct batch {
    struct producer *producer;
    int64_t now_ms;
    bool led;
    size_t longest_line;
    struct error *error;
};

struct producer *producer_open(struct stream *stream, stream_wake *wake, void *user)
{
    struct producer *producer = check_alloc(malloc(sizeof *producer));
    *producer = (struct producer){.stream = stream, .wake = wake, .user = user, .counts.line = 1};
    LIST_INSERT_HEAD(&stream->producers, producer, link);
    return producer;
}

void producer_close(struct producer *producer)
{
    if (!producer)
        return;
    if (producer->stream) {
        LIST_REMOVE(producer, link);
        producer->stream->waiting_producers -= producer->waiting;
    }
    long_line_free(producer->long_line, false);
    free(producer->partial);
    free(producer->shape);
    free(producer);
}

struct producer_counts producer_counts(const struct producer *producer)
{
    return producer->counts;
}

/* Applies `on-bad-tuple` to the error of the present line. */
static enum producer_result refuse_line(const struct batch *batch)
{
    struct producer *producer = batch->producer;
    struct stream *stream = producer->stream;
    error_prefix(batch->error, "line %" PRIu64, producer->counts.line);
    if (stream->options.on_bad_tuple == STREAM_BAD_FAIL || batch->error->kind == ERROR_MEMORY)
        return PRODUCER_FAILED;
    producer->counts.skipped++;
    stream->skipped++;
    stream->callbacks->skipped(stream->user, batch->error);
    return PRODUCER_OK;
}

static void explain_long_line(const struct batch *batch)
{
    bool by_setting =
        (int64_t)batch->longest_line == batch->producer->stream->options.max_tuple_bytes;
    error_set(batch->error, ERROR_LIMIT, "longer than %zu bytes, the most that %s",
              batch->longest_line, by_setting ? "max-tuple allows" : "buffer and memory can hold");
}

static enum producer_result refuse_long_line(const struct batch *batch)
{
    explain_long_line(batch);
    return refuse_line(batch);
}

static bool is_blank(const struct stream *stream, const struct tuple *tuple)
{
    if (stream->options.format == STREAM_FORMAT_TEXT)
        return tuple->size == 0;
    return tuple->line[0] != '{' && strspn(tuple->line, " \t\r") >= tuple->size;
}

static void note_scan(struct producer *producer, const char *line, const struct scan_result *scan)
{
    producer->scans = (producer->scans + 1) % SCANS_TO_RETRY;
    const struct stream *stream = producer->stream;
    /* A shape skips admit_scan(), which is also where a whole line gets its digest. */
    if (producer->scans != SCANS_TO_LEARN || stream->options.format != STREAM_FORMAT_JSON ||
        stream->key_spec.kind == KEY_SPEC_LINE)
        return;
    if (!producer->shape)
        producer->shape = malloc(sizeof *producer->shape);
    if (producer->shape)
        shape_learn(producer->shape, line, scan, stream->key_spec.path_count);
}

static struct tuple tuple_of(const struct batch *batch, const char *line, const char *newline)
{
    const char *end = newline > line && newline[-1] == '\r' ? newline - 1 : newline;
    return (struct tuple){line, (size_t)(end - line), batch->now_ms, batch->led, false};
}

/* `newline` ends the line, and the bytes up to `limit` can be read. */
static enum producer_result take_line(const struct batch *batch, const char *line,
                                      const char *newline, const char *limit)
{
    struct producer *producer = batch->producer;
    if (producer->counts.line == 1 && (size_t)(newline - line) >= BOM_SIZE &&
        memcmp(line, BOM, BOM_SIZE) == 0)
        line += BOM_SIZE;
    struct tuple tuple = tuple_of(batch, line, newline);

    enum producer_result result = PRODUCER_OK;
    if (tuple.size > batch->longest_line) {
        result = refuse_long_line(batch);
    } else if (is_blank(producer->stream, &tuple)) {
        result = PRODUCER_OK;
    } else if (producer->partial_size > 0 && tuple.size > LONG_LINE_BYTES) {
        producer->long_line = long_line_begin(producer, producer->partial, tuple);
        producer->partial = NULL;
        producer->partial_capacity = 0;
        result = PRODUCER_FULL;
    } else {
        struct scan_result scan;
        result = admit_scan(producer->stream, &tuple, limit, &scan, batch->error)
                     ? admit_line(producer, &tuple, &scan, batch->error)
                     : PRODUCER_FAILED;
        if (result == PRODUCER_OK)
            note_scan(producer, line, &scan);
        else if (result == PRODUCER_FAILED)
            result = refuse_line(batch);
    }
    producer->counts.line += result == PRODUCER_OK;
    return result;
}

/* Takes lines from `*at` for as long as they have the known shape. The settings that it was learnt
 * under cannot change, since the stream has had a tuple. */
__attribute__((flatten)) static enum producer_result
take_shaped_lines(const struct batch *batch, const char **at, const char *limit)
{
    struct producer *producer = batch->producer;
    struct scan_result scan;
    for (const char *newline = NULL; (newline = shape_match(producer->shape, *at, limit, &scan));) {
        struct tuple tuple = tuple_of(batch, *at, newline);
        if (tuple.size > batch->longest_line)
            break;
        enum producer_result result = admit_line(producer, &tuple, &scan, batch->error);
        if (result == PRODUCER_FAILED)
            result = refuse_line(batch);
        if (result != PRODUCER_OK)
            return result;
        producer->counts.line++;
        producer->scans = 0;
        *at = newline + 1;
    }
    return PRODUCER_OK;
}

static bool extend_partial(struct producer *producer, const char *bytes, size_t size)
{
    size_t needed = producer->partial_size + size;
    if (!producer->partial || needed > producer->partial_capacity) {
        size_t capacity = needed + needed / 2;
        char *partial = realloc(producer->partial, capacity);
        if (!partial)
            return false;
        producer->partial = partial;
        producer->partial_capacity = capacity;
    }
    memcpy(producer->partial + producer->partial_size, bytes, size);
    producer->partial_size = needed;
    return true;
}

static void clear_partial(struct producer *producer)
{
    producer->partial_size = 0;
    if (producer->partial_capacity > KEPT_PARTIAL_BYTES) {
        free(producer->partial);
        producer->partial = NULL;
        producer->partial_capacity = 0;
    }
}

/* Stores the line that the other thread has checked. */
static enum producer_result take_long_line(const struct batch *batch)
{
    struct producer *producer = batch->producer;
    struct long_line *line = producer->long_line;
    if (!long_line_is_ready(line))
        return PRODUCER_FULL;
    line->tuple.arrived_ms = batch->now_ms;
    line->tuple.led = batch->led;
    uint64_t accepted = producer->counts.accepted;
    enum producer_result result = PRODUCER_FAILED;
    if (!line->tuple.line)
        error_memory(batch->error);
    else if (line->tuple.size > batch->longest_line)
        explain_long_line(batch);
    else if (line->valid || admit_explain(&line->tuple, &line->scan, batch->error))
        result = admit_line(producer, &line->tuple, &line->scan, batch->error);
    if (result == PRODUCER_FULL)
        return result;
    long_line_free(line, producer->counts.accepted > accepted);
    producer->long_line = NULL;
    producer->partial_size = 0;
    if (result == PRODUCER_FAILED)
        result = refuse_line(batch);
    producer->counts.line += result == PRODUCER_OK;
    return result;
}

/* Takes a piece of a line that is spread over several writes. The last piece has the newline. */
static enum producer_result take_piece(const struct batch *batch, const char *bytes, size_t size)
{
    struct producer *producer = batch->producer;
    bool last = bytes[size - 1] == '\n';
    if (producer->long_line) /* its end is being offered again */
        return last ? take_long_line(batch) : PRODUCER_OK;
    if (!producer->discarding &&
        producer->partial_size + size > batch->longest_line + FRAME_BYTES) {
        if (refuse_long_line(batch) == PRODUCER_FAILED)
            return PRODUCER_FAILED;
        producer->discarding = true;
        clear_partial(producer);
    }
    if (producer->discarding) {
        producer->discarding = !last;
        producer->counts.line += last;
        return PRODUCER_OK;
    }
    if (!extend_partial(producer, bytes, size)) {
        error_memory(batch->error);
        return refuse_line(batch);
    }
    if (!last)
        return PRODUCER_OK;
    const char *limit = producer->partial + producer->partial_size;
    enum producer_result result = take_line(batch, producer->partial, limit - 1, limit);
    if (result == PRODUCER_FULL)
        producer->partial_size -= size;
    else
        clear_partial(producer);
    return result;
}

static enum producer_result take_bytes(const struct batch *batch, const char *bytes, size_t size,
                                       size_t *taken)
{
    const struct producer *producer = batch->producer;
    const char *limit = bytes + size;
    const char *at = bytes;
    enum producer_result result = PRODUCER_OK;
    while (at < limit && result == PRODUCER_OK) {
        bool at_start = producer->partial_size == 0 && !producer->discarding;
        if (at_start && producer->shape && producer->scans < SCANS_TO_GIVE_UP &&
            (result = take_shaped_lines(batch, &at, limit)) != PRODUCER_OK)
            break;
        const char *newline = memchr(at, '\n', (size_t)(limit - at));
        const char *next = newline ? newline + 1 : limit;
        if (newline && at_start)
            result = take_line(batch, at, newline, limit);
        else
            result = take_piece(batch, at, (size_t)(next - at));
        if (result == PRODUCER_OK)
            at = next;
    }
    *taken = (size_t)(at - bytes);
    return result;
}

/* A line must fit into the stream's memory beside the smallest index, the blocks' headers
 * and a copy of its key. */
static size_t longest_line(const struct stream *stream)
{
    size_t fits = memory_budget_stream_limit(stream) - INDEX_MIN_BYTES - 2 * tuples_block_bytes(0);
    fits -= admit_copies_keys(stream) ? LIMIT_KEY_BYTES : 0;
    size_t allowed = (size_t)stream->options.max_tuple_bytes;
    return allowed < fits ? allowed : fits;
}

enum producer_result producer_write(struct producer *producer, const char *bytes, size_t size,
                                    size_t *taken, int64_t now_ms, struct error *error)
{
    struct stream *stream = producer->stream;
    *taken = 0;
    if (!stream) {
        error_set(error, ERROR_NOT_FOUND, "this node has left the group");
        return PRODUCER_FAILED;
    }
    if (!stream->callbacks->accepts(stream->user, now_ms, error))
        return PRODUCER_FAILED;
    const struct batch batch = {
        .producer = producer,
        .now_ms = now_ms,
        .led = stream->output.leading && stream->callbacks->leads(stream->user, now_ms),
        .longest_line = longest_line(stream),
        .error = error,
    };
    uint64_t end = stream->tuples.end;
    producer->wants_wake = false;
    enum producer_result result = take_bytes(&batch, bytes, size, taken);
    if (producer->waiting || result == PRODUCER_FULL)
        lag_note_backpressure(stream, producer->waiting, now_ms);
    stream->waiting_producers -= producer->waiting;
    producer->waiting = producer->wants_wake = result == PRODUCER_FULL;
    stream->waiting_producers += producer->waiting;
    /* Duplicates and bad lines are no sign of life: a feed that only repeats itself is dead. */
    if (stream->tuples.end > end) {
        stream->callbacks->input(stream->user, now_ms);
        resume_check_all(stream, now_ms);
        wake_cursors_with_data(stream);
    }
    return result;
}

enum producer_result producer_finish(struct producer *producer, int64_t now_ms, struct error *error)
{
    size_t taken = 0;
    return producer->partial_size ? producer_write(producer, "\n", 1, &taken, now_ms, error)
                                  : PRODUCER_OK;
}
