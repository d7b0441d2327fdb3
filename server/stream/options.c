#include "stream/options.h"

#include <inttypes.h>
#include <string.h>

#include "stream/key_spec.h"

bool stream_options_check(const struct stream_options *options, struct error *error)
{
    if (options->period_ms < 0)
        return error_set(error, ERROR_INVALID, "period must not be negative");
    if (options->consumer_timeout_ms <= 0)
        return error_set(error, ERROR_INVALID, "consumer-timeout must be more than 0");
    if (options->buffer_bytes < STREAM_BUFFER_MIN_BYTES)
        return error_set(error, ERROR_INVALID, "buffer must be at least %d bytes",
                         STREAM_BUFFER_MIN_BYTES);
    if (options->max_tuple_bytes < 1 || options->max_tuple_bytes > STREAM_TUPLE_MAX_BYTES)
        return error_set(error, ERROR_INVALID, "max-tuple must be 1 to %" PRId64 " bytes",
                         STREAM_TUPLE_MAX_BYTES);

    if (options->journal_ms > 0 && !options->key[0])
        return error_set(error, ERROR_INVALID, "journal needs a key, to tell which tuples it has");
    if (options->journal_ms > 0 && options->max_tuple_bytes > LIMIT_JOURNAL_TUPLE_BYTES)
        return error_set(error, ERROR_INVALID, "with a journal, max-tuple can be at most %d bytes",
                         LIMIT_JOURNAL_TUPLE_BYTES);

    struct key_spec spec;
    if (!key_spec_parse(&spec, options->key, error))
        return false;
    return spec.path_count == 0 || options->format == STREAM_FORMAT_JSON ||
           error_set(error, ERROR_INVALID,
                     "key needs format json: text has no fields; the key . is the whole line");
}

struct stream_options stream_options_in_effect(const struct stream_options *options)
{
    struct stream_options effective = *options;
    if (strcmp(options->key, ".") == 0 || options->journal_ms > 0)
        effective.key_order = STREAM_KEY_UNIQUE;
    if (options->journal_ms > 0)
        effective.on_conflict = STREAM_CONFLICT_SKIP;
    return effective;
}
