/* What `pgbaton run` does: one command, run while this node leads its group, or one for each
 * partition that it leads. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "app/app.h"
#include "settings/cron.h"

struct job;

/* What it points to must outlive the job. */
struct job_config {
    const char *group;
    const struct group_settings *settings;
    char *const *argv;
    uint32_t forwarded;       /* one bit for each signal that is only passed on */
    bool retries_interrupted; /* status 0 after a stop signal is no success */
    bool restart;             /* stand by again when the command ends */
    int64_t wait_ms;          /* to be elected; TIME_NEVER, or 0 for "unless another leads" */
    const char *once_key;     /* or NULL */
    int *exit_status;         /* set if the command, or the end of the wait, decides it */

    /* Neither goes with `once_key` or `wait_ms`. */
    const struct cron *cron; /* or NULL */
    const char *schedule;    /* its text */
    size_t partitions;       /* or 0 */

    /* Optional; without it, SIGHUP stops the job. */
    void (*on_hangup)(void *user);
    void *user;
};

/* Call it before app_open(), since it blocks the signals that it will pass on. */
struct job *job_new(const struct job_config *config, struct error *error);

/* Runs the app's loop until the job is over. */
bool job_run(struct job *job, struct app *app, struct error *error);

/* Call it after app_close(). */
void job_free(struct job *job);
