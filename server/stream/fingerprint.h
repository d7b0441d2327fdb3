/* Short evidence of what a consumer has read, by which a node can tell that its own feed is not the
 * one that a key came from. Consumers store these texts and other versions read them, so the
 * formats are fixed; docs/http-api.md describes them. */
#pragma once

#include "base/error.h"
#include "stream/tuples.h"

#define FINGERPRINT_LINE_SIZE 17 /* both with the terminator */
#define FINGERPRINT_ORDER_SIZE (FINGERPRINT_SAMPLE_DIGITS * FINGERPRINT_SAMPLES + 1)
#define FINGERPRINT_SAMPLES 16
#define FINGERPRINT_SAMPLE_DIGITS 4

/* The longest ago that a consumer can say that it read a line. */
#define FINGERPRINT_AGE_MAX_MS (INT64_C(100) * 365 * 24 * 3600 * 1000)

/* Checks and copies those that a consumer gives, each of which may be NULL. */
bool fingerprints_copy(char digest[static FINGERPRINT_LINE_SIZE],
                       char order[static FINGERPRINT_ORDER_SIZE], const char *given_digest,
                       const char *given_order, struct error *error);

/* Identifies a line, given without its newline, by its first 64 KiB. */
void fingerprint_line(const char *line, size_t size, char text[static FINGERPRINT_LINE_SIZE]);

/* The order of a feed is identified by the keys that stand 1, 2, 4, 8... places before the last. A
 * tuple that has moved across the last key shifts all samples beyond it, however far it moved. */

/* A consumer's record of the keys that it has read. All zero is empty. */
struct key_history {
    uint64_t count;
    uint16_t hashes[1U << FINGERPRINT_SAMPLES];
};

void key_history_add(struct key_history *history, const struct key *key);
void fingerprint_history(const struct key_history *history,
                         char text[static FINGERPRINT_ORDER_SIZE]);

/* The same for the tuples held before `place`, of which the last has the key in question. */
void fingerprint_order(const struct tuples *tuples, uint64_t place,
                       char text[static FINGERPRINT_ORDER_SIZE]);

/* Compares the tuples held before `place` with `text`, as far back as both reach. */
bool fingerprint_order_matches(const struct tuples *tuples, uint64_t place, const char *text);
