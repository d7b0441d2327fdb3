#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "cli/doctor/doctor.h"
#include "settings/setting.h"

#define LOW_TIMEOUT_MS 5000
#define CLOCK_TOLERANCE_MS 1000

static void check_tls(struct findings *findings, const struct survey *survey)
{
    const char *advice =
        "add sslmode=verify-full to the URI, with sslrootcert=system or the provider's CA file";
    if (survey->tls_protocol != NULL && survey->tls_verified) {
        findings_add(findings, "tls", FINDING_OK, NULL, "%s; certificate and host name verified",
                     survey->tls_protocol);
    } else if (survey->tls_protocol != NULL) {
        findings_add(findings, "tls", FINDING_WARNING, advice,
                     "%s, but the server's identity is not verified", survey->tls_protocol);
    } else if (survey->local) {
        findings_add(findings, "tls", FINDING_OK, NULL, "none, on a connection within this host");
    } else {
        findings_add(findings, "tls", FINDING_WARNING, advice, "the connection is not encrypted");
    }
}

static void check_server(struct findings *findings, const struct survey *survey)
{
    if (strtol(survey->server_version, NULL, 10) < STORE_OLDEST_SERVER) {
        findings_add(findings, "version", FINDING_FAILURE, "upgrade the server",
                     "PostgreSQL %s is older than %d", survey->server_version, STORE_OLDEST_SERVER);
    } else {
        findings_add(findings, "version", FINDING_OK, NULL, "PostgreSQL %s",
                     survey->server_version);
    }
    if (strcmp(survey->encoding, "UTF8") != 0 && strcmp(survey->encoding, "SQL_ASCII") != 0) {
        findings_add(findings, "encoding", FINDING_WARNING,
                     "keep names within that encoding, or use a UTF8 database",
                     "the database is in %s, which cannot hold every name", survey->encoding);
    }
    if (!survey->durable) {
        findings_add(
            findings, "durability", FINDING_WARNING,
            "turn both on, for this role at least: ALTER ROLE ... SET synchronous_commit = on",
            "fsync or synchronous_commit is off, so a crash can lose commits");
    }
    bool crowded = survey->connections * 10 >= survey->max_connections * 9;
    findings_add(findings, "connections", crowded ? FINDING_WARNING : FINDING_OK,
                 crowded ? "raise max_connections or use a pooler: a node that cannot reconnect "
                           "loses its groups"
                         : NULL,
                 "%" PRId64 " of %" PRId64 " in use", survey->connections, survey->max_connections);
}

static void check_rights(struct findings *findings, const struct survey *survey)
{
    if (survey->schema_error.kind != ERROR_NONE) {
        findings_add(findings, "rights", FINDING_FAILURE,
                     "nodes of this role cannot start until that is done", "%s",
                     survey->schema_error.text);
    } else if (survey->schema_version == 0) {
        findings_add(findings, "rights", FINDING_OK, NULL,
                     "the schema is not installed; the first node will install it");
    } else {
        findings_add(findings, "rights", FINDING_OK, NULL,
                     "the role can use the schema, which is at version %d", survey->schema_version);
    }
}

static void check_locks(struct findings *findings, const struct survey *survey)
{
    if (survey->blockers[0] != '\0') {
        findings_add(findings, "locks", FINDING_FAILURE,
                     "end that transaction, with pg_terminate_backend() if need be: leaders stop "
                     "if it outlasts their lease",
                     "%s", survey->blockers);
    } else {
        findings_add(findings, "locks", FINDING_OK, NULL, "no transaction holds up the election");
    }
}

static void check_publication(struct findings *findings, const struct survey *survey)
{
    if (survey->publication[0] != '\0') {
        findings_add(findings, "publication", FINDING_WARNING,
                     "give each subscriber the same tables (`pg_dump --schema-only` of the schema) "
                     "and run ALTER SUBSCRIPTION ... REFRESH PUBLICATION; or publish only your own "
                     "tables",
                     "%s includes pgbaton's tables, and its subscribers stop if they lack them",
                     survey->publication);
    }
}

static void check_timeouts(struct findings *findings, const struct survey *survey)
{
    const struct {
        const char *name;
        int64_t ms;
        const char *advice;
    } timeouts[] = {
        {"statement_timeout", survey->statement_timeout_ms,
         "pgbaton overrides it from PostgreSQL 13 on, but it cuts off your fenced writes: "
         "ALTER ROLE ... RESET statement_timeout"},
        {"idle_session_timeout", survey->idle_session_timeout_ms,
         "behind a pooler it makes nodes reconnect: ALTER ROLE ... SET idle_session_timeout = 0"},
        {"idle_in_transaction_session_timeout", survey->idle_in_transaction_timeout_ms,
         "it can end your fenced transactions: "
         "ALTER ROLE ... RESET idle_in_transaction_session_timeout"},
        {"transaction_timeout", survey->transaction_timeout_ms,
         "it can end a migration or a slow beat: ALTER ROLE ... RESET transaction_timeout"},
    };
    bool fine = true;
    for (size_t i = 0; i < COUNT_OF(timeouts); i++) {
        if (timeouts[i].ms > 0 && timeouts[i].ms < LOW_TIMEOUT_MS) {
            char value[SETTING_VALUE_SIZE];
            duration_format(timeouts[i].ms, value);
            findings_add(findings, "timeouts", FINDING_WARNING, timeouts[i].advice, "%s is only %s",
                         timeouts[i].name, value);
            fine = false;
        }
    }
    if (fine)
        findings_add(findings, "timeouts", FINDING_OK, NULL, "none is set low on the role");
}

static void check_clock(struct findings *findings, const struct survey *survey)
{
    int64_t skew_ms = llabs(survey->clock_ahead_ms);
    if (skew_ms <= CLOCK_TOLERANCE_MS) {
        findings_add(findings, "clock", FINDING_OK, NULL, "within a second of the server's");
        return;
    }
    findings_add(findings, "clock", FINDING_WARNING,
                 "synchronise both with NTP; elections stay safe, but logs and history will not "
                 "line up",
                 "this host is %.1fs %s the server", (double)skew_ms / 1000,
                 survey->clock_ahead_ms > 0 ? "behind" : "ahead of");
}

void doctor_check_database(struct findings *findings, const struct survey *survey)
{
    findings_add(findings, "connection", FINDING_OK, NULL, "%s port %s, database %s, role %s",
                 survey->host, survey->port, survey->database, survey->role);
    check_tls(findings, survey);
    check_server(findings, survey);
    check_rights(findings, survey);
    check_locks(findings, survey);
    check_publication(findings, survey);
    findings_add(findings, "pooler", FINDING_OK, NULL, "%s",
                 survey->direct ? "none; nodes hear of changes at once"
                                : "a pooler or proxy is in between, so nodes poll for changes; a "
                                  "direct URI makes takeovers quicker");
    check_timeouts(findings, survey);
    check_clock(findings, survey);
}

/* A call is given up after 0.3 of a lease, and a takeover needs several. */
void doctor_check_latency(struct findings *findings, struct client *client, bool commit,
                          int64_t lease_ms)
{
    const char *what =
        commit ? "a commit" : "a round trip (commits are timed once the schema is usable)";
    char lease[SETTING_VALUE_SIZE];
    duration_format(lease_ms, lease);
    int64_t took_ms = 0;
    struct error error;
    if (!survey_time(client, commit, time_max(lease_ms * 3 / 10, 2000), &took_ms, &error)) {
        findings_add(findings, "latency", FINDING_FAILURE,
                     "check the server's disk, and that its synchronous standby is connected",
                     "%s did not complete: %s", what, error.text);
        return;
    }
    enum finding_level level = FINDING_OK;
    if (took_ms * 20 > lease_ms)
        level = took_ms * 10 >= lease_ms * 3 ? FINDING_FAILURE : FINDING_WARNING;
    findings_add(findings, "latency", level,
                 level == FINDING_OK ? NULL
                                     : "raise `lease` to 20 times that or more, or move the nodes "
                                       "closer to the database",
                 "%s takes %" PRId64 "ms; the shortest lease is %s", what, time_max(took_ms, 1),
                 lease);
}
