#include "stream/fingerprint.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/check.h"

#define HASHED_LINE_BYTES 65536

static uint64_t fnv1a(const char *bytes, size_t size)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (unsigned char)bytes[i]) * UINT64_C(0x100000001b3);
    return hash;
}

void fingerprint_line(const char *line, size_t size, char text[static FINGERPRINT_LINE_SIZE])
{
    snprintf(text, FINGERPRINT_LINE_SIZE, "%016" PRIx64,
             fnv1a(line, size < HASHED_LINE_BYTES ? size : HASHED_LINE_BYTES));
}

static uint16_t hash_key(const struct key *key)
{
    char text[LIMIT_KEY_BYTES + 1];
    return (uint16_t)fnv1a(text, key_to_text(key, text));
}

static char *append_sample(char *text, uint16_t hash)
{
    return text + snprintf(text, FINGERPRINT_SAMPLE_DIGITS + 1, "%04x", hash);
}

void key_history_add(struct key_history *history, const struct key *key)
{
    history->hashes[history->count++ % COUNT_OF(history->hashes)] = hash_key(key);
}

void fingerprint_history(const struct key_history *history,
                         char text[static FINGERPRINT_ORDER_SIZE])
{
    *text = '\0';
    for (uint64_t back = 1; back < history->count && back >> FINGERPRINT_SAMPLES == 0; back *= 2)
        text = append_sample(
            text, history->hashes[(history->count - 1 - back) % COUNT_OF(history->hashes)]);
}

void fingerprint_order(const struct tuples *tuples, uint64_t place,
                       char text[static FINGERPRINT_ORDER_SIZE])
{
    *text = '\0';
    for (uint64_t back = 1; tuples->first + back < place && back >> FINGERPRINT_SAMPLES == 0;
         back *= 2) {
        struct key key;
        tuples_key(tuples, place - 1 - back, &key);
        text = append_sample(text, hash_key(&key));
    }
}

bool fingerprint_order_matches(const struct tuples *tuples, uint64_t place, const char *text)
{
    char held[FINGERPRINT_ORDER_SIZE];
    fingerprint_order(tuples, place, held);
    return strncmp(held, text, strnlen(text, strlen(held))) == 0;
}

/* A fingerprint is up to `size` - 1 hexadecimal digits, in whole groups of `unit`. */
static bool copy_fingerprint(char *copy, size_t size, size_t unit, const char *text)
{
    size_t count = text ? strlen(text) : 0;
    if (count == 0)
        return true;
    if (count >= size || count % unit != 0 || strspn(text, "0123456789abcdef") != count)
        return false;
    memcpy(copy, text, count + 1);
    return true;
}

bool fingerprints_copy(char digest[static FINGERPRINT_LINE_SIZE],
                       char order[static FINGERPRINT_ORDER_SIZE], const char *given_digest,
                       const char *given_order, struct error *error)
{
    if (!copy_fingerprint(digest, FINGERPRINT_LINE_SIZE, FINGERPRINT_LINE_SIZE - 1, given_digest))
        return error_set(error, ERROR_INVALID, "digest must be 16 digits from 0-9 and a-f");
    return copy_fingerprint(order, FINGERPRINT_ORDER_SIZE, FINGERPRINT_SAMPLE_DIGITS,
                            given_order) ||
           error_set(error, ERROR_INVALID,
                     "order must be up to 16 groups of 4 digits from 0-9 and a-f");
}
