#include "http/routes/output_headers.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "http/reply.h"

static void add_number(struct MHD_Response *response, const char *name, int64_t number)
{
    char digits[sizeof "-9223372036854775808"];
    snprintf(digits, sizeof digits, "%" PRId64, number);
    response_add_header(response, name, digits);
}

static void add_key(struct MHD_Response *response, const char *key)
{
    char text[3 * STREAM_KEY_PATH_SIZE];
    size_t size = 0;
    for (; *key; key++) {
        unsigned char byte = (unsigned char)*key;
        size += (size_t)snprintf(text + size, sizeof text - size,
                                 isgraph(byte) && byte != '%' ? "%c" : "%%%02X", byte);
    }
    response_add_header(response, "Pgbaton-Key", text);
}

void output_headers_add(struct MHD_Response *response, const struct consumer *consumer)
{
    if (consumer_epoch(consumer) != 0)
        add_number(response, "Pgbaton-Epoch", consumer_epoch(consumer));
    if (consumer_position(consumer) >= 0)
        add_number(response, "Pgbaton-Position", consumer_position(consumer));
    const struct stream_options *options = consumer_options(consumer);
    if (!options)
        return;
    response_add_header(response, "Pgbaton-Format",
                        options->format == STREAM_FORMAT_TEXT ? "text" : "json");
    add_number(response, "Pgbaton-Max-Tuple", options->max_tuple_bytes);
    if (options->key[0])
        add_key(response, options->key);
    if (options->key_order == STREAM_KEY_UNIQUE)
        response_add_header(response, "Pgbaton-Key-Order", "unique");
}
