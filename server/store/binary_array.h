/* An array in PostgreSQL's binary format, which a server reads several times
 * faster than a literal. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum binary_type {
    BINARY_BIGINT,
    BINARY_NUMERIC,
    BINARY_BOOLEAN,
    BINARY_TEXT,
};

struct binary_array {
    enum binary_type type;
    char *bytes; /* for its owner to free */
    size_t size;
};

/* Makes room for exactly `count` elements, whose texts have at most `text_bytes` together. False
 * without memory. */
bool binary_array_init(struct binary_array *array, enum binary_type type, size_t count,
                       size_t text_bytes);

void binary_array_add_null(struct binary_array *array);
void binary_array_add_bigint(struct binary_array *array, int64_t number);
/* `text` is a short JSON number without an exponent. */
void binary_array_add_numeric(struct binary_array *array, const char *text, size_t size);
void binary_array_add_boolean(struct binary_array *array, bool truth);
void binary_array_add_text(struct binary_array *array, const char *text, size_t size);
