/* Every bound that a user can meet. docs/settings.md says what happens at each. */
#pragma once

/* Names and labels */
#define LIMIT_NAME_BYTES 200 /* group, service, node, path, instance, --once key */
#define LIMIT_SCHEMA_BYTES 63
#define LIMIT_URL_BYTES 500
#define LIMIT_DETAIL_BYTES 300 /* why a service failed, as the history keeps it */

/* Election. Those marked SQL are enforced in sql/, which repeats the number. */
#define LIMIT_LEASE_MIN_MS 500
#define LIMIT_LEASE_MAX_MS 3600000
#define LIMIT_RIDE_OUT_MIN_MS 1000
#define LIMIT_RIDE_OUT_MAX_MS 3600000
#define LIMIT_NODES 500           /* per path; SQL */
#define LIMIT_GROUPS 100000       /* per node, and per path; SQL */
#define LIMIT_UNUSED_GROUPS 1000  /* that a node remembers, though nobody leads them */
#define LIMIT_SERVICES 10000      /* per node */
#define LIMIT_HISTORY 100         /* ended leaderships kept per group; SQL */
#define LIMIT_ONCE_KEYS 1000      /* recorded keys kept per group; SQL */
#define LIMIT_PAGE 1000           /* groups in one page; SQL */
#define LIMIT_QUERIES_WAITING 256 /* requests that wait for the node's connection */
#define LIMIT_MOVES 100           /* under way in a path's rebalancing; SQL */
#define LIMIT_PIN_MAX_MS 31536000000
#define LIMIT_BACKOFF_MAX_MS 30000
#define LIMIT_QUERY_WAIT_MIN_MS 2000 /* for a turn at the connection, or a lease if longer */

/* Probes */
#define LIMIT_PROBE_BYTES 500        /* a command or URL */
#define LIMIT_PROBE_OUTPUT_BYTES 200 /* that are kept of a failed try */
#define LIMIT_PROBE_INTERVAL_MIN_MS 50

/* Schedules and partitions */
#define LIMIT_SCHEDULE_BYTES 500
#define LIMIT_EVERY_MAX_MS 31622400000
#define LIMIT_PARTITIONS 1024

/* Streams */
#define LIMIT_JSON_DEPTH 1000
#define LIMIT_KEY_BYTES 1024 /* a key's text */
#define LIMIT_KEY_DEPTH 16   /* fields in the `key` setting */
#define LIMIT_MARK_BYTES (2 * LIMIT_KEY_BYTES + 128)

/* Journals */
#define LIMIT_JOURNAL_TUPLE_BYTES 8388608
#define LIMIT_JOURNAL_BATCH_TUPLES 4000
#define LIMIT_JOURNAL_BATCH_BYTES 524288   /* of one write or read, unless a tuple is longer */
#define LIMIT_JOURNAL_CACHE_BYTES 33554432 /* per node, for the readers of all journals */
#define LIMIT_JOURNAL_CONSUMERS 100        /* with a name, per journal; SQL */
#define LIMIT_TAKE_BYTES 67108864          /* that one call of take() returns; SQL */
#define LIMIT_SINK_BATCH_TUPLES 4000
#define LIMIT_SINK_COLUMN_TUPLES 16000 /* in a batch that the sink splits into columns */
#define LIMIT_SINK_COLUMNS 200
#define LIMIT_SINK_BATCH_BYTES 2097152
#define LIMIT_SINK_BATCH_MS 60000
#define LIMIT_SURVEY_WAIT_MS 1000 /* of /metrics, for the journals' figures */
#define LIMIT_SINK_FIELDS 1000    /* without a column, that a sink logs */

/* HTTP */
#define LIMIT_CONNECTIONS 8192
#define LIMIT_STREAMS 4096              /* open downloads and uploads of tuples */
#define LIMIT_LONG_REPLY_BYTES 67108864 /* of JSON replies that wait for their clients */
#define LIMIT_HEAD_BYTES 16384
#define LIMIT_BODY_BYTES 16384
#define LIMIT_GZIP_LAYERS 2
#define LIMIT_IDLE_MS 60000
#define LIMIT_REQUEST_MS 10000 /* to send the headers, or a JSON body */
#define LIMIT_KEEPALIVE_MIN_MS 100
#define LIMIT_WAIT_MAX_MS 3600000 /* `keepalive`, and the `timeout` of a handover or an upload */

/* `send`, and the subscribers of the route `stream` */
#define LIMIT_SEND_BATCH_BYTES 524288 /* unless a line is longer; half of what nginx allows */
#define LIMIT_SUBSCRIBER_LINE_BYTES 67108864 /* per node, for the long lines of all of them */
#define LIMIT_SUBSCRIBER_STALL_MS 1000       /* in a long line, while others wait for that memory */

/* Files */
#define LIMIT_CONFIG_BYTES 4194304
#define LIMIT_CONFIG_LINE_BYTES 65536
#define LIMIT_CURSOR_FILE_BYTES 16384
#define LIMIT_TOKEN_BYTES 1024
#define LIMIT_TOKENS 100              /* in one file */
#define LIMIT_LOG_QUEUE_BYTES 8388608 /* log lines that wait for a blocked stderr */
