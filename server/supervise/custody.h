/* What the parent of a keeper does when that keeper fails. Private to this module. The parent is
 * the warden or, for a keeper that has outlived its warden, the node. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "supervise/board.h"
#include "supervise/tree.h"

/* Takes note of what waitpid() said of a child, if that child is a keeper. */
void custody_note(struct board *board, pid_t pid, int status);

/* After reaping: kills what dead keepers have left behind, and ends their slots once it is all
 * gone. Orphans cannot be told apart, so every child goes that is neither a keeper nor `spared`. */
void custody_sweep(struct board *board, const struct pids *spared);

/* When to stop waiting for the keeper to kill the command by itself, or TIME_NEVER. `rank` is 1 for
 * the warden and 2 for the node, which lets the warden try first. `limit_ms` caps the deadline. */
int64_t custody_overdue_at_ms(const struct board *board, const struct job *job, int rank,
                              int64_t limit_ms);
