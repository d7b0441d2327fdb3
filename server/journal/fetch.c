#include "journal/fetch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "base/text.h"
#include "log/log.h"
#include "stream/key_reader.h"

#define POLL_MIN_MS 5
#define POLL_MAX_MS 250

static void wake(struct journal_reader *reader)
{
    reader->waiting = false;
    reader->wake(reader->user);
}

static bool is_reading(const struct journal_reader *reader)
{
    return reader->state == CURSOR_IDLE && (!reader->paused || reader->offset > 0);
}

static bool is_behind(const struct journal_reader *reader)
{
    return reader->state == CURSOR_SEEKING ||
           !journal_place_equals(reader->place, reader->journal->end);
}

void fetch_for(struct journal_reader *reader)
{
    struct journal *journal = reader->journal;
    bool at_once = is_behind(reader) && !journal->missing;
    reader->waiting = true;
    journal_call_schedule(&journal->fetch, at_once ? clock_now_ms() : journal->poll_at_ms);
}

void fetch_seek(struct journal_reader *reader, const char *from)
{
    if (reader->journal->seeker == reader)
        reader->journal->seeker = NULL;
    reader->state = CURSOR_SEEKING;
    reader->from = from;
    reader->place = reader->given = (struct journal_place){0};
}

void fetch_end_reader(struct journal_reader *reader, enum cursor_state state, const char *cause)
{
    if (reader->ending)
        return;
    if (reader->journal->seeker == reader)
        reader->journal->seeker = NULL;
    reader->state = state;
    reader->ending = check_alloc(calloc(1, sizeof *reader->ending));
    error_set(&reader->ending->cause, ERROR_UNAVAILABLE, "%s", cause);
    wake(reader);
}

/* The first waiting reader that is behind, or else any that waits. It goes to the back. */
static struct journal_reader *take_turn(struct journal *journal)
{
    struct journal_reader *chosen = NULL;
    struct journal_reader *reader = NULL;
    TAILQ_FOREACH (reader, &journal->readers, link)
        if (reader->waiting && (!chosen || (is_behind(reader) && !is_behind(chosen))))
            chosen = reader;
    if (chosen) {
        TAILQ_REMOVE(&journal->readers, chosen, link);
        TAILQ_INSERT_TAIL(&journal->readers, chosen, link);
    }
    return chosen;
}

static bool prepare(void *user, struct journal_query *query)
{
    struct journal *journal = user;
    struct journal_reader *reader = take_turn(journal);
    if (!reader)
        return false;
    journal->asked = reader->place;
    journal->seeker = reader->state == CURSOR_SEEKING ? reader : NULL;
    query->function = "read_journal";
    json_add_text(query->request, "from", journal->seeker ? reader->from : "position");
    json_add_text(query->request, "after", reader->after);
    json_add_integer(query->request, "server", reader->place.server);
    json_add_integer(query->request, "position", reader->place.position);
    json_add_integer(query->request, "max_bytes", LIMIT_JOURNAL_BATCH_BYTES);
    return true;
}

static void read_key(const struct journal *journal, const char *line, struct key *key)
{
    const char *newline = strchr(line, '\n');
    if (!newline ||
        !key_of_line(&journal->key_spec, line, (size_t)(newline - line), newline + 1, key, NULL))
        key->type = KEY_NONE;
}

/* The journal has each key in one spelling, and a user may give another, as in 1.0 for 1. */
static bool respell_after(struct journal_reader *reader, enum key_type type)
{
    struct key key;
    char text[LIMIT_KEY_BYTES + 1];
    if (!key_from_text(&key, KEY_STRING, reader->after, strlen(reader->after)) ||
        key_of_user_text(&reader->journal->key_spec, type, &key) ||
        !text_is_storable(text, key_to_text(&key, text)) || strcmp(text, reader->after) == 0)
        return false;
    free(reader->after);
    reader->after = check_alloc(strdup(text));
    return true;
}

static void note_options(struct journal *journal, const cJSON *reply)
{
    struct stream_options *options = &journal->options;
    const char *format = json_text(reply, "format", NULL);
    if (format)
        options->format = strcmp(format, "text") == 0 ? STREAM_FORMAT_TEXT : STREAM_FORMAT_JSON;
    options->max_tuple_bytes = LIMIT_JOURNAL_TUPLE_BYTES;
    snprintf(options->key, sizeof options->key, "%s", json_text(reply, "key", ""));
    if (!key_spec_parse(&journal->key_spec, options->key, NULL))
        journal->key_spec = (struct key_spec){0};
}

/* `lines` has the journal's oldest and newest tuple, unless it is empty. */
static void tell_gap(struct journal_reader *reader, const char *lines)
{
    struct journal *journal = reader->journal;
    struct journal_ending ending;
    read_key(journal, lines, &ending.oldest_key);
    read_key(journal, lines[0] ? strchr(lines, '\n') + 1 : lines, &ending.newest_key);
    if (reader->after && respell_after(reader, ending.newest_key.type))
        return;
    if (!reader->after && reader->lossy && reader->offset == 0) {
        fetch_seek(reader, "oldest");
        return;
    }
    if (reader->after) {
        error_set(&ending.cause, ERROR_CONFLICT, "key \"%.300s\" %s the journal", reader->after,
                  strcmp(reader->from, "gap") == 0 ? "has another line in" : "is not in");
    } else {
        error_set(&ending.cause, ERROR_CONFLICT, "%s",
                  journal->missing ? "the journal has been removed"
                                   : "the journal has pruned tuples that the consumer was owed");
        journal->overtaken += !reader->lossy;
        log_warn("consumer overtaken", LOG_TEXT("group", journal->group),
                 LOG_TEXT("reason", ending.cause.text));
    }
    fetch_end_reader(reader, CURSOR_GAP, "");
    *reader->ending = ending;
}

/* `place` differs from the reader's after a seek or a jump, and on a new server. `first` is the
 * position of the first tuple fetched, or 0. */
static void move_reader(struct journal_reader *reader, struct journal_place place, int64_t first)
{
    if (reader->offset > 0 &&
        (first == 0 || first > place.position + 1 || place.position != reader->place.position)) {
        fetch_end_reader(reader, CURSOR_CUT_OFF,
                         "the consumer was inside a tuple that the database has lost");
        return;
    }
    bool was_seeking = reader->state == CURSOR_SEEKING;
    reader->state = CURSOR_IDLE;
    free(reader->after);
    reader->after = NULL;
    if (was_seeking || !journal_place_equals(place, reader->place))
        wake(reader);
    reader->place = place;
}

static void serve_waiting(struct journal *journal)
{
    struct journal_reader *reader = NULL;
    TAILQ_FOREACH (reader, &journal->readers, link)
        if (reader->waiting &&
            journal_cache_find(&journal->journals->cache, journal, reader->place))
            wake(reader);
        else if (reader->waiting)
            fetch_for(reader);
}

/* The cache may have tuples that a new server has lost, and readers go back to before those. */
static void set_end(struct journal *journal, struct journal_place end)
{
    if (end.server != journal->end.server || end.position < journal->end.position)
        journal_cache_forget(&journal->journals->cache, journal, INT64_MAX);
    journal->end = end;
}

/* Drops the tuples that all readers have passed. Returns the position of the fastest, or -1. */
static int64_t trim_cache(struct journal *journal)
{
    int64_t slowest = INT64_MAX;
    int64_t fastest = -1;
    const struct journal_reader *reader = NULL;
    TAILQ_FOREACH (reader, &journal->readers, link) {
        if (is_reading(reader) && reader->place.position < slowest)
            slowest = reader->place.position;
        if (is_reading(reader) && reader->place.position > fastest)
            fastest = reader->place.position;
    }
    journal_cache_forget(&journal->journals->cache, journal, slowest);
    return fastest;
}

/* Returns the place of the readers that asked. */
static struct journal_place keep_tuples(struct journal *journal, const cJSON *reply,
                                        const char *lines)
{
    int64_t server = json_integer(reply, "server");
    set_end(journal, (struct journal_place){server, json_integer(reply, "last")});
    if (!lines[0])
        return journal->end;
    (void)trim_cache(journal);
    struct journal_place place = {server, json_integer(reply, "position")};
    journal_cache_add(&journal->journals->cache, journal, place, json_integer(reply, "first"),
                      lines);
    return place;
}

/* As when the group was forgotten, and a new feed uses the old keys. */
static bool has_another_line(const struct journal_reader *seeker, const cJSON *reply)
{
    const char *line = json_text(reply, "after_line", NULL);
    char digest[FINGERPRINT_LINE_SIZE];
    if (!line || !seeker->digest[0])
        return false;
    fingerprint_line(line, strlen(line), digest);
    return strcmp(digest, seeker->digest) != 0;
}

static void on_reply(void *user, const cJSON *reply, const char *lines)
{
    struct journal *journal = user;
    journal->missing = json_is_true(reply, "missing");
    journal->poll_ms = lines[0] ? POLL_MIN_MS : time_min(2 * journal->poll_ms, POLL_MAX_MS);
    journal->poll_at_ms = clock_now_ms() + journal->poll_ms;
    note_options(journal, reply);

    bool found = !journal->missing && !json_is_true(reply, "gap");
    struct journal_place place = found ? keep_tuples(journal, reply, lines) : journal->end;
    struct journal_reader *seeker = journal->missing ? NULL : journal->seeker;
    journal->seeker = NULL;
    struct journal_reader *reader = NULL;
    TAILQ_FOREACH (reader, &journal->readers, link) {
        bool asked = reader == seeker ||
                     (is_reading(reader) && journal_place_equals(reader->place, journal->asked));
        if (reader == seeker && has_another_line(seeker, reply))
            fetch_seek(seeker, "gap");
        else if (asked && found)
            move_reader(reader, place, json_integer(reply, "first"));
        else if (asked)
            tell_gap(reader, lines);
    }
    serve_waiting(journal);
}

void fetch_note_write(struct journal *journal, int64_t before, struct journal_place end,
                      const char *lines)
{
    set_end(journal, end);
    /* A reader that is more than a batch behind may never come for these. */
    if (lines && trim_cache(journal) >= journal->last_write)
        journal_cache_add(&journal->journals->cache, journal,
                          (struct journal_place){end.server, before}, before + 1, lines);
    journal->last_write = before;
    journal->missing = false;
    serve_waiting(journal);
}

void fetch_init(struct journal *journal)
{
    journal->poll_ms = POLL_MIN_MS;
    journal->fetch = (struct journal_call){.connection = journal->journals->connection,
                                           .group = journal->group,
                                           .prepare = prepare,
                                           .done = on_reply,
                                           .user = journal};
}
