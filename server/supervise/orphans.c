#include "supervise/orphans.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "base/clock.h"

void orphans_note_child(struct supervision *supervision, pid_t pid, int status)
{
    struct job *job = NULL;
    TAILQ_FOREACH (job, &supervision->jobs, link) {
        if (job->own_keeper != pid && job->slot->owner != pid)
            continue;
        if (WIFSTOPPED(status)) {
            wake_process(pid);
            return;
        }
        if (job->own_keeper == pid)
            job->own_keeper = 0;
        if (job->slot->owner == pid)
            job->orphaned = true;
        (void)atomic_compare_exchange_strong(&job->slot->keeper, &pid, 0);
        return;
    }
}

static bool kill_unknown_children(const struct supervision *supervision, const struct pids *spared)
{
    struct pids known = {0};
    for (size_t i = 0; spared && i < spared->count; i++)
        pids_add(&known, spared->items[i]);
    const struct job *job = NULL;
    TAILQ_FOREACH (job, &supervision->jobs, link)
        if (job->own_keeper != 0)
            pids_add(&known, job->own_keeper);
    bool none = tree_kill(&known);
    free(known.items);
    return none;
}

void orphans_kill(struct supervision *supervision, const struct pids *spared)
{
    bool swept = false;
    struct job *job = NULL;
    TAILQ_FOREACH (job, &supervision->jobs, link) {
        if (!job->orphaned)
            continue;
        if (!swept && !kill_unknown_children(supervision, spared))
            return;
        swept = true;
        job->orphaned = false;
        bool overdue = clock_now_ms() >= job->slot->kill_at_ms;
        slot_end(supervision, job->slot, overdue ? END_KILLED : END_KEEPER_LOST);
    }
}
