/* What `doctor` wants to know about the database. It changes nothing there. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <cjson/cJSON.h>

#include "base/error.h"
#include "store/client.h"

/* The strings last until survey_free() or client_close(). */
struct survey {
    const char *host;
    const char *port;
    const char *database;
    const char *role;
    bool local;               /* over a Unix socket or loopback */
    const char *tls_protocol; /* NULL without TLS */
    bool tls_verified;        /* both the certificate and the name in it */
    bool direct;              /* no pooler or proxy was noticed */

    const char *server_version;
    const char *encoding;
    int64_t statement_timeout_ms; /* these are as the role's sessions begin; 0 is off */
    int64_t idle_session_timeout_ms;
    int64_t idle_in_transaction_timeout_ms;
    int64_t transaction_timeout_ms;
    bool durable; /* fsync and synchronous_commit are on */
    int64_t connections;
    int64_t max_connections; /* for ordinary roles */
    int64_t clock_ahead_ms;  /* the server's clock less ours, beyond what the round trip explains */

    int schema_version;             /* 0 if not installed */
    struct error schema_error;      /* ERROR_NONE if a node of this role could start */
    char blockers[ERROR_TEXT_SIZE]; /* transactions that hold up calls, or empty */
    const char *publication;        /* those that include the schema's tables, or empty */

    cJSON *strings;
};

bool survey_take(struct client *client, struct survey *survey, struct error *error);
void survey_free(struct survey *survey);

/* Times a few transactions, and gives the median. With `commit` (which needs a usable schema) each
 * waits for the disk and any synchronous standby, as a beat does. After a failure, close the
 * client. */
bool survey_time(struct client *client, bool commit, int64_t timeout_ms, int64_t *median_ms,
                 struct error *error);
