#include "store/binary_array.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"

#define NULL_SIZE UINT32_MAX
#define FIXED_BYTES_MAX 12 /* by which a value can be longer than its text */
#define GROUP_DIGITS 4     /* a numeric has digits to the base 10,000 */
#define NUMERIC_NEGATIVE 0x4000

static const uint32_t type_oids[] = {
    [BINARY_BIGINT] = 20, [BINARY_NUMERIC] = 1700, [BINARY_BOOLEAN] = 16, [BINARY_TEXT] = 25};

static void add_word(struct binary_array *array, uint32_t word)
{
    word = htobe32(word);
    memcpy(array->bytes + array->size, &word, sizeof word);
    array->size += sizeof word;
}

static void add_half_word(struct binary_array *array, size_t number)
{
    array->bytes[array->size++] = (char)(number >> 8U);
    array->bytes[array->size++] = (char)number;
}

bool binary_array_init(struct binary_array *array, enum binary_type type, size_t count,
                       size_t text_bytes)
{
    size_t value_bytes = text_bytes + count * FIXED_BYTES_MAX;
    /* The dimensions, "may have nulls", the type of the elements, their number, the first index. */
    const uint32_t header[] = {1, 1, type_oids[type], (uint32_t)count, 1};
    *array = (struct binary_array){
        .type = type,
        .bytes = malloc(sizeof header + count * sizeof(uint32_t) + value_bytes),
    };
    for (size_t i = 0; array->bytes != NULL && i < COUNT_OF(header); i++)
        add_word(array, header[i]);
    return array->bytes != NULL;
}

void binary_array_add_null(struct binary_array *array)
{
    add_word(array, NULL_SIZE);
}

void binary_array_add_numeric(struct binary_array *array, const char *text, size_t size)
{
    const char *end = text + size;
    bool is_negative = *text == '-';
    text += is_negative;
    const char *point = memchr(text, '.', (size_t)(end - text));
    size_t whole = (size_t)((point != NULL ? point : end) - text);
    size_t scale = point != NULL ? (size_t)(end - point) - 1 : 0;
    size_t whole_groups = (whole + GROUP_DIGITS - 1) / GROUP_DIGITS;
    size_t groups = whole_groups + (scale + GROUP_DIGITS - 1) / GROUP_DIGITS;

    const size_t header[] = {groups, whole_groups - 1, is_negative ? NUMERIC_NEGATIVE : 0, scale};
    add_word(array, (uint32_t)((COUNT_OF(header) + groups) * sizeof(uint16_t)));
    for (size_t i = 0; i < COUNT_OF(header); i++)
        add_half_word(array, header[i]);
    /* Groups are counted from the point, so the first may be short, and the last ends in zeros. */
    for (size_t digits = (whole - 1) % GROUP_DIGITS + 1; groups > 0; groups--) {
        size_t group = 0;
        for (text += text == point; digits > 0; digits--)
            group = 10 * group + (text < end ? (size_t)(*text++ - '0') : 0);
        add_half_word(array, group);
        digits = GROUP_DIGITS;
    }
}

void binary_array_add_boolean(struct binary_array *array, bool truth)
{
    binary_array_add_text(array, &(char){(char)truth}, 1);
}

void binary_array_add_bigint(struct binary_array *array, int64_t number)
{
    uint64_t bytes = htobe64((uint64_t)number);
    binary_array_add_text(array, (const char *)&bytes, sizeof bytes);
}

void binary_array_add_text(struct binary_array *array, const char *text, size_t size)
{
    add_word(array, (uint32_t)size);
    memcpy(array->bytes + array->size, text, size);
    array->size += size;
}
