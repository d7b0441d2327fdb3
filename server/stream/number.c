#include "stream/number.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/check.h"

/* A number is written without an exponent if that takes no more zeros than this. */
#define PLAIN_ZEROS 20
/* Far enough from overflow that the length of a line can be added. */
#define EXPONENT_BOUND INT64_C(1000000000000000000)

/* The value is sign * 0.DIGITS * 10^point. The digits neither begin nor end with a zero. */
struct decimal {
    int sign;
    int64_t point;
    size_t count;
    char digits[LIMIT_KEY_BYTES];
};

/* `at` is just past the "e". */
static bool read_exponent(const char *at, const char *end, int64_t *exponent)
{
    bool negative = *at == '-';
    int64_t magnitude = 0;
    for (at += *at == '-' || *at == '+'; at < end; at++) {
        if (magnitude >= EXPONENT_BOUND / 10)
            return false;
        magnitude = magnitude * 10 + (*at - '0');
    }
    *exponent = negative ? -magnitude : magnitude;
    return true;
}

static bool read_decimal(struct decimal *decimal, const char *text, size_t size)
{
    const char *end = text + size;
    const char *first = NULL; /* the first and the last digit that is not 0 */
    const char *last = NULL;
    const char *dot = NULL;
    const char *at = text + (*text == '-');
    for (; at < end && *at != 'e' && *at != 'E'; at++) {
        if (*at == '.') {
            dot = at;
        } else if (*at != '0') {
            first = first ? first : at;
            last = at;
        }
    }
    decimal->sign = 0;
    decimal->point = 0;
    decimal->count = 0;
    if (!first)
        return true;
    if (at < end && !read_exponent(at + 1, end, &decimal->point))
        return false;
    dot = dot ? dot : at;
    decimal->sign = *text == '-' ? -1 : 1;
    decimal->point += dot - first + (first > dot);
    for (at = first; at <= last; at++) {
        if (decimal->count == sizeof decimal->digits)
            return false;
        if (at != dot)
            decimal->digits[decimal->count++] = *at;
    }
    /* The canonical exponent must be readable again. */
    return decimal->point - 1 > -EXPONENT_BOUND && decimal->point - 1 < EXPONENT_BOUND;
}

static char *append(char *at, const char *bytes, int64_t size)
{
    return mempcpy(at, bytes, (size_t)size);
}

static char *append_zeros(char *at, int64_t count)
{
    return (char *)memset(at, '0', (size_t)count) + count;
}

static char *append_magnitude(char *at, const struct decimal *decimal)
{
    const char *digits = decimal->digits;
    int64_t count = (int64_t)decimal->count;
    int64_t point = decimal->point;
    if (point >= count && point - count <= PLAIN_ZEROS)
        return append_zeros(append(at, digits, count), point - count);
    if (point > 0 && point < count)
        return append(append(append(at, digits, point), ".", 1), digits + point, count - point);
    if (point <= 0 && -point <= PLAIN_ZEROS)
        return append(append_zeros(append(at, "0.", 2), -point), digits, count);
    at = append(at, digits, 1);
    if (count > 1)
        at = append(append(at, ".", 1), digits + 1, count - 1);
    return at + snprintf(at, sizeof "e-9223372036854775808", "e%" PRId64, point - 1);
}

size_t number_canonical(const char *text, size_t size, char out[static LIMIT_KEY_BYTES])
{
    struct decimal decimal;
    if (!read_decimal(&decimal, text, size))
        return 0;
    char written[2 * LIMIT_KEY_BYTES];
    written[0] = decimal.sign < 0 ? '-' : '0';
    const char *end =
        decimal.sign == 0 ? written + 1 : append_magnitude(written + (decimal.sign < 0), &decimal);
    size = (size_t)(end - written);
    if (size > LIMIT_KEY_BYTES)
        return 0;
    memcpy(out, written, size);
    return size;
}

int number_compare(const char *a, size_t a_size, const char *b, size_t b_size)
{
    struct decimal left;
    struct decimal right;
    CHECK(read_decimal(&left, a, a_size) && read_decimal(&right, b, b_size));
    if (left.sign != right.sign)
        return left.sign < right.sign ? -1 : 1;
    int order = (left.point > right.point) - (left.point < right.point);
    if (order == 0)
        order =
            memcmp(left.digits, right.digits, left.count < right.count ? left.count : right.count);
    if (order == 0)
        order = (left.count > right.count) - (left.count < right.count);
    return left.sign * ((order > 0) - (order < 0));
}
