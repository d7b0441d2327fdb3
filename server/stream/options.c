#include "stream/options.h"

#include <inttypes.h>

#include "base/text.h"
#include "stream/scan.h"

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
    if (options->key[0] && options->format != STREAM_FORMAT_JSON)
        return error_set(error, ERROR_INVALID, "key needs format json: text has no fields");

    struct scan_path path;
    return text_check_label("key", options->key, STREAM_KEY_PATH_SIZE - 1, error) &&
           scan_path_parse(&path, options->key, error);
}
