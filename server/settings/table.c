#include "settings/table.h"

#include <string.h>
#include <strings.h>

#include "base/limits.h"
#include "base/text.h"
#include "settings/token.h"

#define DAY_MS (24 * 3600000LL)

_Static_assert(sizeof(enum stream_format) == sizeof(int), "SETTING_CHOICE writes an int");

static bool check_id(const char *text, struct error *error)
{
    return text_check_name("the node's name", text, error);
}

static bool check_path(const char *text, struct error *error)
{
    return text_check_label("the path", text, LIMIT_NAME_BYTES, error);
}

static bool check_schema(const char *text, struct error *error)
{
    if (text[0] == '\0')
        return error_set(error, ERROR_INVALID, "the schema's name is empty");
    return text_check_label("the schema's name", text, LIMIT_SCHEMA_BYTES, error);
}

static bool check_listen(const char *text, struct error *error)
{
    struct address address;
    return address_parse(text, &address, error);
}

static bool check_host(const char *text, struct error *error)
{
    if (text[0] == '\0' || strpbrk(text, "/:@ ") != NULL) {
        return error_set(error, ERROR_INVALID,
                         "expected a host name alone, with no scheme or port");
    }
    return text_check_label("the host name", text, LIMIT_URL_BYTES, error);
}

#define NODE(flag, type, field, topic_set)                                                         \
    .name = (flag), .kind = (type), .offset = offsetof(struct settings, field),                    \
    .topics = (topic_set)
#define GROUP(flag, type, field, topic_set)                                                        \
    .name = (flag), .kind = (type), .offset = offsetof(struct group_settings, field),              \
    .topics = (topic_set)
#define PROBE_TARGET                                                                               \
    .placeholder = "COMMAND|URL", .max = LIMIT_PROBE_BYTES, .secret = true, .not_over_http = true
#define TOKEN_TOPICS (SETTINGS_LISTEN | SETTINGS_CLIENT)

const struct setting node_setting_table[] = {
    {NODE("config", SETTING_TEXT, config, SETTINGS_DATABASE), .placeholder = "FILE",
     .help = "INI file with settings, groups and services"},
    {NODE("db", SETTING_TEXT, db, SETTINGS_DATABASE), .placeholder = "URI", .secret = true,
     .help = "PostgreSQL URI or conninfo (default DATABASE_URL, else libpq's PG* variables)"},
    {NODE("schema", SETTING_TEXT, schema, SETTINGS_DATABASE), .placeholder = "NAME",
     .fallback = "pgbaton", .check = check_schema, .help = "schema that holds the elections"},
    {NODE("path", SETTING_TEXT, path, SETTINGS_DATABASE), .placeholder = "NAME",
     .check = check_path, .help = "namespace: one group name under two paths is two elections"},
    {NODE("id", SETTING_TEXT, id, SETTINGS_NODE), .placeholder = "NAME", .check = check_id,
     .help = "this node's name (default the host name)"},
    {NODE("lease", SETTING_DURATION, lease_ms, SETTINGS_NODE), .fallback = "10s",
     .min = LIMIT_LEASE_MIN_MS, .max = LIMIT_LEASE_MAX_MS,
     .help = "how long a silent node keeps its groups"},
    {NODE("ride-out", SETTING_DURATION, ride_out_ms, SETTINGS_LISTEN), .fallback = "off",
     .may_be_off = true, .min = LIMIT_RIDE_OUT_MIN_MS, .max = LIMIT_RIDE_OUT_MAX_MS,
     .help = "longest database outage that leaders work through; needs listen"},
    {NODE("listen", SETTING_TEXT, listen, SETTINGS_LISTEN), .placeholder = "HOST:PORT",
     .check = check_listen,
     .help = "the HTTP API's address, or unix:PATH (default " SETTINGS_SERVER_LISTEN " for serve)"},
    {NODE("parent", SETTING_INTEGER, parent, SETTINGS_SERVER), .placeholder = "PID", .min = 1,
     .max = INT32_MAX, .help = "serve this parent process on a private socket, and end with it"},
    {NODE("advertise", SETTING_TEXT, advertise, SETTINGS_LISTEN), .placeholder = "URL",
     .check = address_check_url,
     .help = "URL at which others reach this node (default from listen)"},
    {NODE("token", SETTING_TEXT, token, TOKEN_TOPICS), .placeholder = "TOKEN", .secret = true,
     .check = token_check, .help = "bearer token that allows everything"},
    {NODE("token-file", SETTING_TEXT, token_file, TOKEN_TOPICS), .placeholder = "FILE",
     .help = "file of tokens, one a line; read again on SIGHUP"},
    {NODE("read-token", SETTING_TEXT, read_token, TOKEN_TOPICS), .placeholder = "TOKEN",
     .secret = true, .check = token_check, .help = "bearer token that allows reading only"},
    {NODE("read-token-file", SETTING_TEXT, read_token_file, TOKEN_TOPICS), .placeholder = "FILE",
     .help = "the same for read tokens"},
    {NODE("no-auth", SETTING_SWITCH, no_auth, SETTINGS_LISTEN),
     .help = "serve the whole API beyond loopback without a token"},
    {NODE("allow-host", SETTING_LIST, allowed_hosts, SETTINGS_LISTEN), .placeholder = "NAME",
     .check = check_host, .help = "another host name by which a node without a token is reached"},
    {NODE("tls-cert", SETTING_TEXT, tls_cert, SETTINGS_LISTEN), .placeholder = "FILE",
     .help = "serve HTTPS with this PEM certificate chain; read again on SIGHUP"},
    {NODE("tls-key", SETTING_TEXT, tls_key, SETTINGS_LISTEN), .placeholder = "FILE",
     .help = "the certificate's PEM private key"},
    {NODE("tls-ca", SETTING_TEXT, tls_ca, SETTINGS_LISTEN | SETTINGS_CLIENT), .placeholder = "FILE",
     .help = "PEM authorities to trust for a node's HTTPS (default the system's)"},
    {NODE("memory", SETTING_SIZE, memory_bytes, SETTINGS_STREAM), .fallback = "1GiB",
     .min = 1 << 20, .help = "most memory for the buffers of all groups together"},
    {NODE("log-format", SETTING_CHOICE, log_format, SETTINGS_LOG), .fallback = "text",
     .choices = log_format_names, .help = "form of the log lines on stderr"},
    {NODE("log-level", SETTING_CHOICE, log_level, SETTINGS_LOG), .fallback = "info",
     .choices = log_level_names, .help = "lowest level that is logged"},
    {0},
};

const struct setting group_setting_table[] = {
    {GROUP("priority", SETTING_INTEGER, priority, SETTINGS_NODE), .fallback = "0", .min = INT32_MIN,
     .max = INT32_MAX, .help = "the candidate with the highest gets a vacancy"},
    {GROUP("rebalance-after", SETTING_DURATION, rebalance_after_ms, SETTINGS_NODE),
     .placeholder = "DURATION|off", .may_be_off = true, .max = DAY_MS,
     .help = "take the group from a worse leader after being able to lead this long (default off)"},
    {GROUP("stop-timeout", SETTING_DURATION, stop_timeout_ms, SETTINGS_SERVICE | SETTINGS_STREAM),
     .fallback = "20s", .max = DAY_MS,
     .help = "time for services and output to finish in an orderly stop"},
    {GROUP("stop-signal", SETTING_SIGNAL, stop_signal, SETTINGS_SERVICE), .fallback = "TERM",
     .help = "what a command is stopped with"},
    {GROUP("stop-scope", SETTING_CHOICE, stop_scope, SETTINGS_SERVICE), .fallback = "tree",
     .choices = (const char *const[]){"tree", "command", NULL},
     .help = "whether the command's descendants get the stop signal too"},
    {GROUP("health", SETTING_CHARS, probes.health, SETTINGS_PROBE), PROBE_TARGET,
     .help = "probe of the leader; if it fails, another node takes over"},
    {GROUP("lead-if", SETTING_CHARS, probes.lead_if, SETTINGS_PROBE), PROBE_TARGET,
     .help = "probe of every candidate; one that fails is not elected"},
    {GROUP("probe-interval", SETTING_DURATION, probes.timing.interval_ms, SETTINGS_PROBE),
     .fallback = "2s", .min = LIMIT_PROBE_INTERVAL_MIN_MS, .max = DAY_MS,
     .help = "how often each probe is tried, and how long it may take"},
    {GROUP("probe-failures", SETTING_INTEGER, probes.timing.failures, SETTINGS_PROBE),
     .fallback = "3", .min = 1, .max = INT32_MAX,
     .help = "failures of a probe in a row that count"},
    {GROUP("start-timeout", SETTING_DURATION, probes.timing.start_timeout_ms, SETTINGS_PROBE),
     .fallback = "1m", .max = DAY_MS,
     .help = "how long health may take to pass for the first time"},
    {GROUP("period", SETTING_DURATION, stream.period_ms, SETTINGS_STREAM), .fallback = "10s",
     .max = DAY_MS, .help = "how far back a new leader replays"},
    {GROUP("format", SETTING_CHOICE, stream.format, SETTINGS_STREAM), .fallback = "json",
     .choices = (const char *const[]){"json", "text", NULL},
     .help = "each line is a JSON object, or any text"},
    {GROUP("key", SETTING_CHARS, stream.key, SETTINGS_STREAM), .placeholder = "FIELDS",
     .max = STREAM_KEY_PATH_SIZE - 1,
     .help = "what identifies a tuple: seq, meta.id, .file,.pos, or . for the whole line"},
    {GROUP("key-order", SETTING_CHOICE, stream.key_order, SETTINGS_STREAM), .fallback = "rising",
     .choices = (const char *const[]){"rising", "unique", NULL},
     .help = "whether keys rise, or only differ"},
    {GROUP("on-bad-tuple", SETTING_CHOICE, stream.on_bad_tuple, SETTINGS_STREAM),
     .fallback = "fail", .choices = (const char *const[]){"fail", "skip", NULL},
     .help = "end the input at a bad line, or count it and go on"},
    {GROUP("on-conflict", SETTING_CHOICE, stream.on_conflict, SETTINGS_STREAM), .fallback = "fail",
     .choices = (const char *const[]){"fail", "skip", NULL},
     .help = "a held key with another line is a bad tuple, or counts as a duplicate"},
    {GROUP("buffer", SETTING_SIZE, stream.buffer_bytes, SETTINGS_STREAM), .fallback = "64MiB",
     .min = STREAM_BUFFER_MIN_BYTES, .help = "most memory for a group's tuples, taken as needed"},
    {GROUP("max-tuple", SETTING_SIZE, stream.max_tuple_bytes, SETTINGS_STREAM), .fallback = "1MiB",
     .min = 1, .max = STREAM_TUPLE_MAX_BYTES, .help = "longest line"},
    {GROUP("consumer-timeout", SETTING_DURATION, stream.consumer_timeout_ms, SETTINGS_STREAM),
     .fallback = "10s", .min = 1, .max = DAY_MS,
     .help = "how long a consumer that takes nothing may hold up producers"},
    {GROUP("feed-timeout", SETTING_DURATION, feed_timeout_ms, SETTINGS_STREAM),
     .placeholder = "DURATION|off", .may_be_off = true, .max = DAY_MS,
     .help = "when a leader with a dead feed yields to a fed node (default half of period)"},
    {GROUP("journal", SETTING_DURATION, stream.journal_ms, SETTINGS_STREAM), .fallback = "off",
     .placeholder = "DURATION|off", .may_be_off = true, .max = 36500 * DAY_MS,
     .help = "keep the stream in PostgreSQL for this long, such as 24h or 30d; needs a key"},
    {GROUP("journal-size", SETTING_SIZE, stream.journal_size_bytes, SETTINGS_STREAM),
     .fallback = "1GiB", .min = STREAM_BUFFER_MIN_BYTES,
     .help = "past this many bytes of tuples in the journal, the oldest go early"},
    {0},
};
