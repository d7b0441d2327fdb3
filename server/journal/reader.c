#include "journal/reader.h"

#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/text.h"
#include "journal/fetch.h"
#include "stream/key_reader.h"

static const char *start_of(const struct cursor_request *request)
{
    if (request->after)
        return "key";
    /* A place in some leader's memory means nothing here, and to repeat is better than to skip. */
    if (request->from == CURSOR_FROM_OLDEST || request->epoch != 0)
        return "oldest";
    return request->from == CURSOR_FROM_NOW ? "now" : "window";
}

struct journal_reader *journal_reader_open(struct journals *journals, const char *group,
                                           const struct cursor_request *request,
                                           struct error *error)
{
    if (request->after && (request->after_size > LIMIT_KEY_BYTES ||
                           !text_is_storable(request->after, request->after_size))) {
        error_set(error, ERROR_INVALID, "a key is at most %d bytes of UTF-8, without NUL",
                  LIMIT_KEY_BYTES);
        return NULL;
    }
    char digest[FINGERPRINT_LINE_SIZE] = "";
    char order[FINGERPRINT_ORDER_SIZE];
    if (request->after && !fingerprints_copy(digest, order, request->digest, NULL, error))
        return NULL;
    struct journal_reader *reader = check_alloc(malloc(sizeof *reader));
    *reader = (struct journal_reader){.journal = journal_hold(journals, group),
                                      .wake = request->wake,
                                      .user = request->user,
                                      .lossy = request->lossy};
    if (request->after)
        reader->after = check_alloc(strndup(request->after, request->after_size));
    memcpy(reader->digest, digest, sizeof digest);
    fetch_seek(reader, start_of(request));
    TAILQ_INSERT_TAIL(&reader->journal->readers, reader, link);
    return reader;
}

void journal_reader_close(struct journal_reader *reader)
{
    struct journal *journal = reader->journal;
    TAILQ_REMOVE(&journal->readers, reader, link);
    if (journal->seeker == reader)
        journal->seeker = NULL;
    if (TAILQ_EMPTY(&journal->readers))
        journal_cache_forget(&journal->journals->cache, journal, INT64_MAX);
    journal_release(journal);
    free(reader->after);
    free(reader->ending);
    free(reader);
}

/* As with a cursor, a line that was begun may be finished until a successor can have started. */
static bool may_read(struct journal_reader *reader, int64_t now_ms)
{
    if (reader->offset == 0)
        return !reader->paused && (!reader->group || group_leads(reader->group, now_ms));
    if (reader->group && now_ms >= group_kill_at_ms(reader->group))
        fetch_end_reader(reader, CURSOR_CUT_OFF,
                         "the consumer was inside a line when the leadership ended");
    return true;
}

/* The run that has the reader's next tuple, as its line number `*line`; or NULL. */
static const struct journal_run *find_run(struct journal_reader *reader, size_t *line)
{
    struct journal *journal = reader->journal;
    const struct journal_run *run =
        journal_cache_find(&journal->journals->cache, journal, reader->place);
    if (!run)
        return NULL;
    if (reader->place.position < run->first)
        reader->place.position = run->first - 1; /* past a jump, if there was one */
    *line = (size_t)(reader->place.position + 1 - run->first);
    return run;
}

/* Whole lines of at most `max_bytes` together, or else what is left of one line. */
static enum cursor_state find_lines(struct journal_reader *reader, size_t max_bytes, int64_t now_ms,
                                    struct cursor_run *lines)
{
    *lines = (struct cursor_run){0};
    reader->waiting = false;
    if (!may_read(reader, now_ms) || reader->ending)
        return reader->state;
    size_t line = 0;
    const struct journal_run *run = find_run(reader, &line);
    if (!run) {
        fetch_for(reader);
        return reader->state;
    }
    size_t start = run->starts[line] + reader->offset;
    size_t left = run->starts[run->count] - start;
    size_t end = max_bytes < left ? journal_run_line_at(run, start + max_bytes) : run->count;
    if (end == line || reader->offset > 0)
        end = line + 1;
    *lines = (struct cursor_run){run->lines + start, run->starts[end] - start};
    return CURSOR_DATA;
}

enum cursor_state journal_reader_peek(struct journal_reader *reader, size_t max_bytes,
                                      int64_t now_ms, struct cursor_run *run)
{
    reader->given = reader->place;
    reader->given_bytes = reader->taken_bytes;
    enum cursor_state state = find_lines(reader, max_bytes, now_ms, run);
    if (run->size > max_bytes)
        run->size = max_bytes;
    return state;
}

enum cursor_state journal_reader_peek_tuple(struct journal_reader *reader, int64_t now_ms,
                                            struct cursor_run *run, struct key *key)
{
    enum cursor_state state = find_lines(reader, 1, now_ms, run);
    if (state != CURSOR_DATA || reader->offset > 0 ||
        !key_of_line(&reader->journal->key_spec, run->bytes, run->size - 1, run->bytes + run->size,
                     key, NULL))
        key->type = KEY_NONE;
    return state;
}

void journal_reader_advance(struct journal_reader *reader, size_t size)
{
    if (size == 0)
        return;
    size_t line = 0;
    const struct journal_run *run = find_run(reader, &line);
    CHECK(run);
    size_t end = run->starts[line] + reader->offset + size;
    CHECK(end <= run->starts[run->count]);
    size_t next = journal_run_line_at(run, end);
    reader->place.position += (int64_t)(next - line);
    reader->offset = end - run->starts[next];
    reader->taken_bytes += size;
    reader->journal->delivered_bytes += reader->lossy ? 0 : size;
}

const struct stream_options *journal_reader_options(const struct journal_reader *reader)
{
    return &reader->journal->options;
}

bool journal_reader_has_failed(const struct journal_reader *reader)
{
    return reader->state > CURSOR_ENDED;
}

bool journal_reader_is_caught_up(const struct journal_reader *reader)
{
    return reader->state == CURSOR_IDLE && reader->waiting &&
           journal_place_equals(reader->place, reader->journal->end);
}

void journal_reader_explain(const struct journal_reader *reader, struct error *error)
{
    *error = reader->ending->cause;
}

void journal_reader_held_keys(const struct journal_reader *reader, struct key *oldest,
                              struct key *newest)
{
    *oldest = reader->ending->oldest_key;
    *newest = reader->ending->newest_key;
}
