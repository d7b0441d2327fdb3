/* Skips over the text of a string or the digits of a number, eight bytes at a time. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define EACH_BYTE(value) (UINT64_MAX / 255 * (value))

static inline uint64_t byte_load8(const char *at)
{
    uint64_t word = 0;
    memcpy(&word, at, sizeof word);
    return word;
}

/* Each of these two sets the top bit of the first byte that it looks for; a carry may set it in
 * later ones too. Quotes, backslashes, control characters and bytes beyond ASCII are not plain. */
static inline uint64_t byte_not_plain(uint64_t word)
{
    return word | (word - EACH_BYTE(' ')) | ((word ^ EACH_BYTE('"')) - EACH_BYTE(1)) |
           ((word ^ EACH_BYTE('\\')) - EACH_BYTE(1));
}

static inline uint64_t byte_not_digit(uint64_t word)
{
    return word | ((word ^ EACH_BYTE('0')) + EACH_BYTE(128 - 10));
}

/* The first byte from `at` on that `stops` marks, or else the last one before `limit`. */
static inline const char *byte_skip_to(const char *at, const char *limit,
                                       uint64_t (*stops)(uint64_t))
{
    for (; __builtin_expect(at < limit - 8, 1); at += 8) {
        uint64_t found = stops(le64toh(byte_load8(at))) & EACH_BYTE(128);
        if (found)
            return at + (unsigned)__builtin_ctzll(found) / 8;
    }
    while (at < limit - 1 && !(stops((unsigned char)*at) & 128U))
        at++;
    return at;
}
