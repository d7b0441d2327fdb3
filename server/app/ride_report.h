/* What the operator is told about a node's witnesses, and about an outage that it rides out. */
#pragma once

#include "election/witnesses.h"
#include "runtime/runtime.h"

/* What has been logged. It begins all zero. */
struct ride_report {
    bool riding;
    int64_t witnesses[2 * PROTOCOL_WITNESSES];
    size_t witness_count;
    struct {
        int64_t session;
        enum error_kind kind;
    } troubles[2 * PROTOCOL_OFFERS]; /* a ring */
    size_t trouble_count;
};

/* Logs that the witnesses have changed, or that riding has begun or ended. */
void ride_report_changes(struct ride_report *report, const struct runtime *runtime);

/* Logs why a node did not answer as a witness should, once until it does or the kind of cause
 * changes. `trouble` is ERROR_NONE if it did. */
void ride_report_answer(struct ride_report *report, const struct witness *witness,
                        const struct error *trouble);

/* The field `ride_out` of the API, for the caller to delete: null if the setting is off. */
cJSON *ride_report_json(const struct runtime *runtime);
