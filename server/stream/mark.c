#include "stream/mark.h"

#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "stream/consumers.h"
#include "stream/key_reader.h"
#include "stream/lookup.h"
#include "stream/output.h"

/* Nodes of different versions exchange marks, so the format is fixed: "i:" and a decimal integer,
 * or "s:" and the text of any other key in hexadecimal. Before that stand, where they apply:
 * MARK_LOST; ORDER, a fingerprint and a colon, if keys need not rise; and OLD, if the tuple is more
 * than a period old. Without a key it is MARK_LOST alone, or COVERED. A mark that a node cannot
 * read gives the window.
 */
#define ORDER "order:"
#define OLD "old:"
#define COVERED "covered"

static const char hex[] = "0123456789abcdef";

static void format_mark(const struct key *key, bool old, char *mark)
{
    if (old)
        mark = stpcpy(mark, OLD);
    mark = stpcpy(mark, key->type == KEY_INTEGER ? "i:" : "s:");
    if (key->type == KEY_INTEGER) {
        key_to_text(key, mark);
        return;
    }
    for (size_t i = 0; i < key->size; i++) {
        *mark++ = hex[(unsigned char)key->bytes[i] / 16];
        *mark++ = hex[(unsigned char)key->bytes[i] % 16];
    }
    *mark = '\0';
}

static bool skip_prefix(const char **mark, const char *prefix)
{
    bool found = strncmp(*mark, prefix, strlen(prefix)) == 0;
    *mark += found ? strlen(prefix) : 0;
    return found;
}

static bool parse_order(const char **mark, char order[static FINGERPRINT_ORDER_SIZE])
{
    if (!skip_prefix(mark, ORDER))
        return true;
    size_t count = strspn(*mark, hex);
    if (count >= FINGERPRINT_ORDER_SIZE)
        return false;
    *(char *)mempcpy(order, *mark, count) = '\0';
    *mark += count;
    return skip_prefix(mark, ":");
}

static bool parse_mark(struct key *key, bool *old, const char *mark)
{
    *old = skip_prefix(&mark, OLD);
    if (strncmp(mark, "i:", 2) == 0)
        return key_from_text(key, KEY_INTEGER, mark + 2, strlen(mark + 2));
    if (strncmp(mark, "s:", 2) != 0)
        return false;
    const char *digits = mark + 2;
    size_t count = strspn(digits, hex);
    if (digits[count] || count % 2 || count / 2 > LIMIT_KEY_BYTES)
        return false;
    key->type = KEY_STRING;
    key->size = count / 2;
    for (size_t i = 0; i < key->size; i++, digits += 2)
        key->bytes[i] =
            (char)((strchr(hex, digits[0]) - hex) * 16 + (strchr(hex, digits[1]) - hex));
    return true;
}

static bool format_last_given(const struct stream *stream, char *mark)
{
    const struct tuples *tuples = &stream->tuples;
    uint64_t place = output_delivered_place(stream);
    if (!stream->output.delivered_is_known || tuples->key_type == KEY_NONE || place == 0 ||
        place < tuples->first || consumers_may_lose_given(stream))
        return false;
    struct key key;
    if (place > tuples->first)
        tuples_key(tuples, place - 1, &key);
    else
        key = *tuples->dropped_key;
    char order[FINGERPRINT_ORDER_SIZE] = "";
    if (lookup_uses_index(stream))
        fingerprint_order(tuples, place, order);
    if (order[0])
        mark = stpcpy(stpcpy(stpcpy(mark, ORDER), order), ":");
    uint64_t recent = tuples_since(tuples, stream->output.ended_ms - stream->options.period_ms);
    format_mark(&key, recent > place_max(place - 1, tuples->first), mark);
    return true;
}

bool mark_make(const struct stream *stream, enum mark_verdict verdict,
               char mark[static LIMIT_MARK_BYTES + 1])
{
    char *rest = stpcpy(mark, verdict == VERDICT_LOST ? MARK_LOST : "");
    if (format_last_given(stream, rest) || verdict == VERDICT_LOST)
        return true;
    /* Groups whose stream was never used leave none, so that thousands can end with one call. */
    memcpy(mark, COVERED, sizeof COVERED);
    return verdict == VERDICT_COVERED && (stream->tuples.end > 0 || stream->output.had_consumer);
}

/* A mark does not tell a string from a number or a list, but the stream's own keys do. */
static enum lookup_result find_mark(const struct stream *stream, struct key *key, uint64_t *place)
{
    enum key_type type = stream->tuples.key_type;
    if (stream->key_spec.kind == KEY_SPEC_PATHS && key_of_user_text(&stream->key_spec, type, key))
        return LOOKUP_MISSED;
    return lookup_place_after(stream, key, place);
}

bool mark_await(struct stream *stream, const char *mark, int64_t now_ms)
{
    struct key key = {0};
    bool old = false;
    uint64_t place = 0;
    stream->output.has_gap |= mark && skip_prefix(&mark, MARK_LOST);
    if (!mark || stream->key_spec.kind == KEY_SPEC_NONE ||
        !parse_order(&mark, stream->output.mark_order) || !parse_mark(&key, &old, mark))
        return false;
    /* Feeds are within a period of each other, so an old tuple should be here already. If its key
     * came later, that would be from a feed that has started again. */
    if (old && find_mark(stream, &key, &place) != LOOKUP_FOUND)
        return false;
    stream->output.mark = check_alloc(malloc(sizeof key));
    *stream->output.mark = key;
    stream->callbacks->tick_at(stream->user, mark_check(stream, now_ms));
    return true;
}

int64_t mark_check(struct stream *stream, int64_t now_ms)
{
    struct output *output = &stream->output;
    if (!output->mark)
        return TIME_NEVER;
    int64_t until_ms = output->started_ms + stream->options.period_ms;
    uint64_t place = 0;
    enum lookup_result result =
        now_ms <= until_ms ? find_mark(stream, output->mark, &place) : LOOKUP_MISSED;
    if (result == LOOKUP_NOT_YET && now_ms < until_ms)
        return until_ms;
    bool found = result == LOOKUP_FOUND;
    /* In another order, a tuple before the marked one may be one that never came out. */
    if (found && !fingerprint_order_matches(&stream->tuples, place, output->mark_order)) {
        output->reordered_end = place;
        found = false;
    }
    output->delivered_is_known |= found;
    output->has_gap &= !found;
    output_start_at(stream, found ? place : output->start, now_ms);
    return TIME_NEVER;
}
