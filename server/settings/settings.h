/* The settings of a node and of its groups. One table (settings/table.c) feeds flags, PGBATON_*
 * variables, the INI file, JSON bodies and --help; settings/load.h fills these structures. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cjson/cJSON.h>

#include "base/error.h"
#include "base/limits.h"
#include "election/group.h"
#include "log/log.h"
#include "settings/setting.h"
#include "store/store.h"
#include "stream/options.h"

/* A command names the topics whose settings it takes as flags and variables. */
enum settings_topic {
    SETTINGS_DATABASE = 1U << 0U, /* config, db, schema, path */
    SETTINGS_NODE = 1U << 1U,     /* id, lease, priority, rebalance-after */
    SETTINGS_LISTEN = 1U << 2U,   /* listen, advertise, tokens, no-auth, tls-*, allow-host */
    SETTINGS_CLIENT = 1U << 3U,   /* tokens, tls-ca */
    SETTINGS_LOG = 1U << 4U,      /* log-format, log-level */
    SETTINGS_SERVICE = 1U << 5U,  /* stop-timeout, stop-signal, stop-scope */
    SETTINGS_STREAM = 1U << 6U,   /* memory, period, format, key, buffer and the like */
    SETTINGS_SERVER = 1U << 7U,   /* parent; without it, `listen` has a default */
    SETTINGS_PROBE = 1U << 8U,    /* health, lead-if and their timing */
};

#define SETTINGS_SERVER_LISTEN "127.0.0.1:7420"
#define GROUP_SETTINGS_JSON_SIZE 1024

enum stop_scope {
    STOP_TREE,
    STOP_COMMAND,
};

struct probe_timing {
    int64_t interval_ms;
    int64_t failures;
    int64_t start_timeout_ms;
};

struct probe_settings {
    char health[LIMIT_PROBE_BYTES + 1]; /* empty for none */
    char lead_if[LIMIT_PROBE_BYTES + 1];
    struct probe_timing timing;
};

/* A plain value with no pointers: copy it by assignment. */
struct group_settings {
    int64_t priority;           /* fits an int32_t */
    int64_t rebalance_after_ms; /* 0 for off; -1 if not set, which is off too */
    int64_t stop_timeout_ms;
    int64_t stop_signal;
    enum stop_scope stop_scope;
    struct probe_settings probes;
    int64_t feed_timeout_ms; /* -1 if not set; read it with group_settings_feed_timeout_ms() */
    struct stream_options stream;
};

/* [group NAME] */
struct configured_group {
    char *name;
    int line;
    struct group_settings *settings; /* NULL if the section is empty; these are over 1 KiB */
};

/* [service GROUP/NAME] */
struct configured_service {
    char *group;
    char *name;
    char *command; /* for /bin/sh -c */
    int line;
};

/* Texts that are not set are NULL. */
struct tokens {
    struct text_list admin;
    struct text_list read;
};

struct settings {
    char *config;
    char *db; /* DATABASE_URL is already considered */
    char *schema;
    char *path;
    char *id;
    int64_t lease_ms;
    int64_t ride_out_ms; /* 0 for off */
    char *listen;        /* see address_parse() */
    int64_t parent;      /* a pid, or 0 */
    char *advertise;
    struct tokens tokens; /* at the start, from any of the next four; see token.h */
    char *token;
    char *read_token;
    char *token_file; /* NULL if a stronger source set `token` */
    char *read_token_file;
    bool no_auth;
    struct text_list allowed_hosts; /* further names that a Host header may have */
    char *tls_cert;                 /* set together with tls_key */
    char *tls_key;
    char *tls_ca;
    int64_t memory_bytes;
    enum log_format log_format;
    enum log_level log_level;

    struct group_settings group;     /* of every group that sets nothing of its own */
    struct configured_group *groups; /* sorted by name */
    size_t group_count;
    struct configured_service *services;
    size_t service_count;
};

/* For store_new(), client_open() and the like; it points into `settings`. */
struct store_config settings_store(const struct settings *settings);

/* The settings of a group: its section's, else `settings->group`. Never NULL. */
const struct group_settings *settings_group(const struct settings *settings, const char *name);

/* Overrides `settings` with the fields of a JSON object, such as {"max_tuple": "2MiB"}. Durations
 * and sizes are strings or numbers. On failure (ERROR_INVALID) `settings` is unchanged. */
bool group_settings_from_json(struct group_settings *settings, const cJSON *object,
                              struct error *error);

/* A flat object that group_settings_from_json() reads back, for the caller to delete. Equal
 * settings give equal objects. */
cJSON *group_settings_to_json(const struct group_settings *settings);

/* Half of `period` unless set; 0 for off, as it always is with a journal. */
int64_t group_settings_feed_timeout_ms(const struct group_settings *settings);

/* For feed_join() and group_configure(); the result points into `json`. That leaves out `priority`,
 * which is meant to differ among nodes. */
struct group_options group_settings_options(const struct group_settings *settings,
                                            char json[static GROUP_SETTINGS_JSON_SIZE]);

/* group_configure() with those options. It does not join. */
bool group_settings_apply(const struct group_settings *settings, struct group *group,
                          struct error *error);

#define ADDRESS_UNIX_PREFIX "unix:"

struct address {
    const char *path; /* of a Unix socket, inside the parsed text; else NULL */
    char host[256];   /* a name or a numeric address, without brackets */
    uint16_t port;    /* 0 lets the system choose */
};

/* "HOST:PORT", "[IPV6]:PORT", ":PORT" (0.0.0.0), "PORT" (127.0.0.1) or "unix:PATH". */
bool address_parse(const char *text, struct address *address, struct error *error);

/* Checks the URL of a node, or of a proxy in front of some. The message does not repeat it. */
bool address_check_url(const char *text, struct error *error);
