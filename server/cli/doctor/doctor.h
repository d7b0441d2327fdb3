/* The checks of `pgbaton doctor`, and the list of what they find. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "app/admin.h"
#include "store/client.h"
#include "store/survey.h"

enum finding_level {
    FINDING_OK,
    FINDING_WARNING, /* it works, but less well or less safely than it could */
    FINDING_FAILURE, /* nodes cannot work like this */
};

struct findings {
    cJSON *list;   /* to collect them as JSON; NULL prints each at once */
    int counts[3]; /* by level */
};

/* `advice` says what to do; it is NULL only for FINDING_OK. */
void findings_add(struct findings *findings, const char *check, enum finding_level level,
                  const char *advice, const char *format, ...)
    __attribute__((format(printf, 5, 6)));

/* The connection, the server and the role. */
void doctor_check_database(struct findings *findings, const struct survey *survey);

/* The running nodes and their groups. Lowers `*lease_ms` to the shortest lease among them. */
void doctor_check_nodes(struct findings *findings, struct admin *admin, int64_t *lease_ms);

/* Whether the `nodes` of operation_nodes() could ride out an outage. Silent if none has the
 * setting. */
void doctor_check_riding(struct findings *findings, const cJSON *nodes);

/* The journals' named consumers, and snapshots that keep their tables from shrinking. */
void doctor_check_journals(struct findings *findings, struct admin *admin);

/* Calls each of `nodes` at its URL, as another node would. */
void doctor_check_urls(struct findings *findings, const struct settings *settings,
                       const cJSON *nodes);

/* It may leave the client unusable, so it comes last. */
void doctor_check_latency(struct findings *findings, struct client *client, bool commit,
                          int64_t lease_ms);
