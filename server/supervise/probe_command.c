#include "supervise/probe_command.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "base/text.h"
#include "supervise/job.h"
#include "supervise/warden_monitor.h"

struct probe_command {
    struct job job; /* first, so that a pointer to it is one to the probe */
    struct warden *warden;
    probe_command_done *done; /* NULL while it is closed */
    void *user;

    const struct group *group;
    int64_t until_ms;
    bool due;     /* a try waits for the processes of the last to be gone */
    bool awaited; /* the try in the slot has not been cancelled */
};

static void launch(struct probe_command *probe)
{
    struct slot *slot = probe->job.slot;
    (void)snprintf(slot->variables[0], SLOT_VARIABLE_SIZE, "PGBATON_GROUP=%s",
                   group_name(probe->group));
    slot_prepare(slot, group_status(probe->group, clock_now_ms()).epoch);
    slot->kill_at_ms = probe->until_ms;
    probe->due = false;
    probe->awaited = true;
    slot->owner = SLOT_WANTED;
    warden_monitor_job_changed(probe->warden, &probe->job);
}

void probe_command_last_words(const struct probe_command *probe,
                              char words[static LIMIT_PROBE_OUTPUT_BYTES + 1])
{
    const struct slot *slot = probe->job.slot;
    size_t size = probe->due ? 0 : slot->output_size;
    for (size_t i = 0; i < size; i++)
        words[i] = slot->output[i] == '\0' ? (char)' ' : slot->output[i];
    words[size] = '\0';
    text_make_printable(words);
    text_trim(words);
}

static void report(struct probe_command *probe)
{
    char end[LIMIT_DETAIL_BYTES];
    if (job_describe_end(&probe->job, end, sizeof end) == 0) {
        probe->done(probe->user, NULL);
        return;
    }
    char words[LIMIT_PROBE_OUTPUT_BYTES + 1];
    probe_command_last_words(probe, words);
    char failure[sizeof end + sizeof words + 2];
    (void)snprintf(failure, sizeof failure, "%s%s%s", end, words[0] != '\0' ? ": " : "", words);
    probe->done(probe->user, failure);
}

void probe_command_poll(struct probe_command *probe)
{
    struct slot *slot = probe->job.slot;
    if (slot->owner == SLOT_ENDED) {
        slot->owner = SLOT_IDLE;
        bool wanted = probe->awaited && slot->cause != END_KILLED;
        probe->awaited = false;
        if (wanted)
            report(probe);
    }
    if (probe->due && slot->owner == SLOT_IDLE)
        launch(probe);
}

void probe_command_start(struct probe_command *probe, const struct group *group, int64_t until_ms)
{
    probe_command_cancel(probe);
    probe->group = group;
    probe->until_ms = until_ms;
    probe->due = true;
    probe_command_poll(probe);
}

void probe_command_cancel(struct probe_command *probe)
{
    struct slot *slot = probe->job.slot;
    probe->due = probe->awaited = false;
    if (!slot_withdraw(slot) && slot->owner > 0) {
        slot->kill_at_ms = time_min(slot->kill_at_ms, clock_now_ms());
        warden_monitor_job_changed(probe->warden, &probe->job);
    }
}

void probe_command_close(struct probe_command *probe)
{
    probe_command_cancel(probe);
    probe->done = NULL;
}

static void refresh(struct job *job)
{
    probe_command_poll((struct probe_command *)job);
}

static struct probe_command *find_closed(const struct warden *warden, const char *command)
{
    struct job *job = NULL;
    TAILQ_FOREACH (job, &warden->supervision.jobs, link)
        if (job->is_probe && !((struct probe_command *)job)->done &&
            strcmp(job->argv[2], command) == 0)
            return (struct probe_command *)job;
    return NULL;
}

struct probe_command *probe_command_open(struct warden *warden, const char *command,
                                         probe_command_done *done, void *user, struct error *error)
{
    struct probe_command *probe = find_closed(warden, command);
    if (!probe) {
        if (!warden_monitor_check_room(warden, error))
            return NULL;
        probe = check_alloc(malloc(sizeof *probe));
        *probe = (struct probe_command){.job = {.group = "", .is_probe = true, .refresh = refresh},
                                        .warden = warden};
        job_copy_argv(&probe->job, (char *const[]){"/bin/sh", "-c", (char *)command, NULL});
        warden_monitor_add_job(warden, &probe->job);
    }
    probe->done = done;
    probe->user = user;
    return probe;
}
