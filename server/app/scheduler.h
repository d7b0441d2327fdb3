/* `run --schedule`: while this node leads, it runs a command once for each time that is due. The
 * database's clock says what is due, and the database keeps how far the schedule is done. */
#pragma once

#include "app/app.h"
#include "settings/cron.h"
#include "supervise/child.h"

struct scheduler;

/* What it points to must outlive the scheduler. */
struct scheduler_config {
    const struct cron *cron;
    const char *expression; /* the text of `cron` */
    const char *group;
    int64_t record_timeout_ms; /* how long the guard is held for the record of a run */
};

struct scheduler *scheduler_new(struct app *app, const struct scheduler_config *config);

/* For the hooks of the command's child_config. `done` says whether the run counts as a success. */
void scheduler_on_elected(struct scheduler *scheduler, struct child *child, int64_t epoch);
void scheduler_on_ended(struct scheduler *scheduler, const struct child_outcome *outcome,
                        bool done);

/* What this node has run. */
struct scheduler_stats {
    uint64_t runs;
    uint64_t failures; /* runs that did not count as a success */
    int64_t done_s;    /* the scheduled time of the last success, or 0 */
};

/* False if the group has no schedule on this node. */
bool scheduler_stats(const struct app *app, const char *group, struct scheduler_stats *stats);

/* Call it before app_close(). NULL is fine. */
void scheduler_free(struct scheduler *scheduler);
