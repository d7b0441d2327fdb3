#include "supervise/board.h"

#include <signal.h>

void board_wake(pid_t pid)
{
    if (pid > 0)
        (void)kill(pid, SIGCONT);
}

bool slot_withdraw(struct slot *slot)
{
    pid_t wanted = SLOT_WANTED;
    return atomic_compare_exchange_strong(&slot->holder, &wanted, SLOT_IDLE);
}

void slot_end(const struct board *board, struct slot *slot, enum end_cause cause)
{
    slot->cause = cause;
    slot->holder = SLOT_ENDED;
    /* Not SIGCONT: whoever stopped the node, with Ctrl-Z say, wants it to stay stopped. */
    (void)kill(board->node, SIGCHLD);
    board_wake(board->shared->warden);
}
