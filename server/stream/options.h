/* The group settings that shape a stream. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/limits.h"

#define STREAM_KEY_PATH_SIZE (LIMIT_NAME_BYTES + 1)
#define STREAM_BUFFER_MIN_BYTES 4096
#define STREAM_TUPLE_MAX_BYTES (INT64_C(1) << 30)

enum stream_format {
    STREAM_FORMAT_JSON, /* each line is a JSON object */
    STREAM_FORMAT_TEXT,
};

enum stream_key_order {
    STREAM_KEY_RISING,
    STREAM_KEY_UNIQUE,
};

enum stream_on_bad_tuple {
    STREAM_BAD_FAIL,
    STREAM_BAD_SKIP,
};

enum stream_on_conflict {
    STREAM_CONFLICT_FAIL,
    STREAM_CONFLICT_SKIP,
};

struct stream_options {
    int64_t period_ms;
    enum stream_format format;
    char key[STREAM_KEY_PATH_SIZE]; /* see key_spec.h; empty for none */
    enum stream_key_order key_order;
    enum stream_on_bad_tuple on_bad_tuple;
    enum stream_on_conflict on_conflict;
    int64_t buffer_bytes;
    int64_t max_tuple_bytes;
    int64_t consumer_timeout_ms;
    int64_t journal_ms; /* 0 for none; else the stream is the journal's buffer (stream/spool.h) */
    int64_t journal_size_bytes;
};

/* Fails with ERROR_INVALID, naming the setting. */
bool stream_options_check(const struct stream_options *options, struct error *error);

/* The options as they take effect, since some imply others. */
struct stream_options stream_options_in_effect(const struct stream_options *options);
