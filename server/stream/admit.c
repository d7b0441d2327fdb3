#include "stream/admit.h"

#include <string.h>

#include "base/text.h"
#include "stream/eviction.h"
#include "stream/key_reader.h"
#include "stream/lookup.h"

#define NOT_RISING "does not rise, and is not held"
#define NOT_RISING_TEXT                                                                            \
    NOT_RISING " (strings compare byte by byte; if they change width or have no order, set "       \
               "key-order = unique)"
#define OTHER_TYPE                                                                                 \
    "is of another type than those before (to mix numbers and strings, start the key "             \
    "setting with a dot and set key-order = unique)"

/* Adds the last key to `error`, to help find the place in the feed. Always returns false. */
static bool append_last_key(const struct stream *stream, struct error *error)
{
    struct key last;
    char json[KEY_JSON_SIZE];
    tuples_last_key(&stream->tuples, &last);
    return last.type != KEY_NONE && error_set(error, error->kind, "%s; the last key is %.300s",
                                              error->text, key_to_json(&last, json));
}

/* Names the mistakes that affect a whole file and are hard to see in an editor. */
static const char *hint_for(const struct tuple *tuple, const char *at)
{
    size_t offset = (size_t)(at - tuple->line);
    if (offset == 0 && *at == '[')
        return "; give one object per line, not an array";
    if (offset == 0 && tuple->size >= BOM_SIZE && memcmp(at, BOM, BOM_SIZE) == 0)
        return "; a byte order mark may stand only at the start of the input";
    if (offset > 0 && offset < tuple->size && at[-1] == '\r')
        return "; end lines with LF or CRLF, not with CR alone";
    return "";
}

bool admit_scan(const struct stream *stream, const struct tuple *tuple, const char *limit,
                struct scan_result *scan, struct error *error)
{
    return key_scan_line(&stream->key_spec, stream->options.format == STREAM_FORMAT_JSON,
                         tuple->line, tuple->size, limit, scan) ||
           admit_explain(tuple, scan, error);
}

bool admit_explain(const struct tuple *tuple, const struct scan_result *scan, struct error *error)
{
    return error_set(error, ERROR_INVALID, "not a JSON object: %s, at byte %td%s", scan->problem,
                     scan->problem_at - tuple->line + 1, hint_for(tuple, scan->problem_at));
}

static bool read_key(const struct stream *stream, const struct tuple *tuple,
                     const struct scan_result *scan, struct tuple_key *key, struct error *error)
{
    const struct scan_value *field = &scan->values[0];
    /* The usual key is read here, which saves a call for each tuple. */
    if (stream->key_spec.kind == KEY_SPEC_PLAIN && field->text &&
        !scan_key(&key->value, field->text, field->size)) {
        key->offset = (size_t)(field->text - tuple->line);
        key->size = field->size;
        return true;
    }
    bool allow_null = stream->options.key_order == STREAM_KEY_UNIQUE;
    return key_of_scan(&stream->key_spec, scan, allow_null, &key->value, error) ||
           append_last_key(stream, error);
}

/* The scanner has checked a JSON line, but an escape in its key can stand for anything. */
static bool fits_journal(const struct stream *stream, const struct tuple *tuple,
                         const struct key *key, struct error *error)
{
    if (stream->options.format == STREAM_FORMAT_TEXT && !text_is_storable(tuple->line, tuple->size))
        return error_set(error, ERROR_INVALID, "a journal holds only UTF-8, without NUL");
    return key->type == KEY_INTEGER || text_is_storable(key->bytes, key->size) ||
           error_set(error, ERROR_INVALID,
                     "a journal cannot hold a key with NUL or half a surrogate pair");
}

static enum producer_result refuse_key(const struct stream *stream, const struct key *key,
                                       const char *problem, struct error *error)
{
    char json[KEY_JSON_SIZE];
    error_set(error, ERROR_CONFLICT, "key %.300s %s", key_to_json(key, json), problem);
    append_last_key(stream, error);
    return PRODUCER_FAILED;
}

/* A path may hold numbers beside strings where keys need no order. From then on they compare as
 * text, because `after`, marks and journals know a key only by its text: 1 and "1" are one key. */
static bool admit_other_type(struct stream *stream, struct key *key, struct error *error)
{
    if (stream->key_spec.kind != KEY_SPEC_PATHS || !lookup_uses_index(stream)) {
        refuse_key(stream, key, OTHER_TYPE, error);
        return false;
    }
    tuples_compare_as_text(&stream->tuples);
    key->type = KEY_STRING;
    return true;
}

static bool holds_line(const struct tuples *tuples, uint64_t number, const struct tuple *tuple)
{
    if (number < tuples->first || number >= tuples->end)
        return false;
    struct tuple held = tuples_get(tuples, number);
    return held.size == tuple->size && memcmp(held.line, tuple->line, held.size) == 0;
}

/* A key that is not new is accepted only if it is held: with the same line, or else as
 * `on-conflict` says. */
static enum producer_result admit_duplicate(struct producer *producer, const struct tuple *tuple,
                                            const struct key *key, struct error *error)
{
    struct stream *stream = producer->stream;
    if (holds_line(&stream->tuples, producer->next_duplicate, tuple)) {
        producer->next_duplicate++;
    } else if (lookup_place_after(stream, key, &producer->next_duplicate) != LOOKUP_FOUND ||
               producer->next_duplicate == stream->tuples.first) {
        return refuse_key(stream, key, key->type == KEY_STRING ? NOT_RISING_TEXT : NOT_RISING,
                          error);
    } else if (!holds_line(&stream->tuples, producer->next_duplicate - 1, tuple)) {
        if (stream->options.on_conflict == STREAM_CONFLICT_FAIL)
            return refuse_key(stream, key, "is already held, with another line (see on-conflict)",
                              error);
        producer->counts.conflicts++;
        stream->conflicts++;
    }
    producer->counts.duplicates++;
    stream->duplicates++;
    return PRODUCER_OK;
}

static bool is_new(const struct stream *stream, const struct key *key, uint32_t hash)
{
    if (key->type == KEY_NONE || stream->tuples.end == 0)
        return true;
    uint64_t number = 0;
    if (lookup_uses_index(stream))
        return !index_find(&stream->index, &stream->tuples, key, hash, &number);
    return tuples_is_above_last(&stream->tuples, key);
}

enum producer_result admit_line(struct producer *producer, const struct tuple *tuple,
                                const struct scan_result *scan, struct error *error)
{
    struct stream *stream = producer->stream;
    struct tuple_key key;
    if (!read_key(stream, tuple, scan, &key, error) ||
        (stream->options.journal_ms > 0 && !fits_journal(stream, tuple, &key.value, error)))
        return PRODUCER_FAILED;
    if (stream->tuples.end > 0 && key.value.type != stream->tuples.key_type &&
        !admit_other_type(stream, &key.value, error))
        return PRODUCER_FAILED;

    bool indexed = lookup_uses_index(stream);
    uint32_t hash = indexed ? index_hash(&key.value, stream->budget->seed) : 0;
    if (!is_new(stream, &key.value, hash))
        return admit_duplicate(producer, tuple, &key.value, error);

    if (admit_copies_keys(stream))
        tuples_reserve_key(&stream->tuples, key.value.size);
    if (indexed || !tuples_fit(&stream->tuples, tuple)) {
        enum producer_result result = eviction_make_space(stream, tuple, error);
        if (result != PRODUCER_OK)
            return result;
    }
    if (indexed)
        index_add(&stream->index, hash, stream->tuples.end);
    tuples_append(&stream->tuples, tuple, &key);
    producer->counts.accepted++;
    stream->accepted_bytes += tuple->size + 1;
    return PRODUCER_OK;
}
