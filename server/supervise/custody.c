#include "supervise/custody.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "base/clock.h"

/* Two such delays fit between the kill deadline, at 90% of the lease, and the 95% at which the
 * fastest clock allowed sees the lease end. */
#define GRACES_PER_LEASE 50

void custody_note(struct board *board, pid_t pid, int status)
{
    struct job *job = NULL;
    TAILQ_FOREACH (job, &board->jobs, link) {
        if (job->own_keeper != pid && job->slot->holder != pid)
            continue;
        if (WIFSTOPPED(status)) {
            board_wake(pid);
            return;
        }
        if (job->own_keeper == pid)
            job->own_keeper = 0;
        if (job->slot->holder == pid)
            job->orphaned = true;
        (void)atomic_compare_exchange_strong(&job->slot->keeper, &pid, 0);
        return;
    }
}

static bool kill_strays(const struct board *board, const struct pids *spared)
{
    struct pids known = {0};
    for (size_t i = 0; spared && i < spared->count; i++)
        pids_add(&known, spared->items[i]);
    const struct job *job = NULL;
    TAILQ_FOREACH (job, &board->jobs, link)
        if (job->own_keeper != 0)
            pids_add(&known, job->own_keeper);
    bool none = tree_kill(&known);
    free(known.items);
    return none;
}

void custody_sweep(struct board *board, const struct pids *spared)
{
    bool swept = false;
    struct job *job = NULL;
    TAILQ_FOREACH (job, &board->jobs, link) {
        if (!job->orphaned)
            continue;
        if (!swept && !kill_strays(board, spared))
            return;
        swept = true;
        job->orphaned = false;
        bool overdue = clock_now_ms() >= job->slot->kill_at_ms;
        slot_end(board, job->slot, overdue ? END_KILLED : END_KEEPER_LOST);
    }
}

int64_t custody_overdue_at_ms(const struct board *board, const struct job *job, int rank,
                              int64_t limit_ms)
{
    const struct slot *slot = job->slot;
    pid_t holder = slot->holder;
    if (holder == SLOT_IDLE || holder == SLOT_ENDED || slot->killing || job->orphaned)
        return TIME_NEVER;
    return time_min(slot->kill_at_ms, limit_ms) + rank * board->lease_ms / GRACES_PER_LEASE;
}
