#include "supervise/shared_state.h"

#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"

/* Two delays fit between the kill deadline, at 90% of the lease, and the 95% at which the
 * fastest clock allowed sees the lease end. */
#define DELAYS_PER_LEASE 50

bool shared_state_resize(const struct supervision *supervision)
{
    size_t size =
        offsetof(struct shared_state, slots) + supervision->job_count * sizeof(struct slot);
    return ftruncate(supervision->shared_fd, (off_t)size) == 0;
}

bool shared_state_map(struct supervision *supervision)
{
    supervision->shared = mmap(NULL, sizeof *supervision->shared, PROT_READ | PROT_WRITE,
                               MAP_SHARED, supervision->shared_fd, 0);
    return supervision->shared != MAP_FAILED;
}

void wake_process(pid_t pid)
{
    if (pid > 0)
        (void)kill(pid, SIGCONT);
}

bool slot_withdraw(struct slot *slot)
{
    pid_t wanted = SLOT_WANTED;
    return atomic_compare_exchange_strong(&slot->owner, &wanted, SLOT_IDLE);
}

void slot_end(const struct supervision *supervision, struct slot *slot, enum end_cause cause)
{
    slot->cause = cause;
    slot->owner = SLOT_ENDED;
    /* Not SIGCONT: whoever stopped the node, with Ctrl-Z say, wants it to stay stopped. */
    (void)kill(supervision->node, SIGCHLD);
    wake_process(supervision->shared->warden);
}

int64_t job_overdue_at_ms(const struct supervision *supervision, const struct job *job, int delays,
                          int64_t limit_ms)
{
    const struct slot *slot = job->slot;
    pid_t owner = slot->owner;
    if (owner == SLOT_IDLE || owner == SLOT_ENDED || slot->killing || job->orphaned)
        return TIME_NEVER;
    /* No promise depends on a probe's deadline, so a keeper that is only slow is left alone. */
    int64_t deadline_ms = slot->kill_at_ms + (job->is_probe ? supervision->lease_ms : 0);
    return time_min(deadline_ms, limit_ms) + delays * supervision->lease_ms / DELAYS_PER_LEASE;
}
