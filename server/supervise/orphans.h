/* The processes that a dead keeper leaves behind. Private to this module. They become children of
 * the keeper's parent, which is the warden, or the node if the keeper has outlived its warden. */
#pragma once

#include <sys/types.h>

#include "supervise/shared_state.h"
#include "supervise/tree.h"

/* Takes note of what waitpid() said of a child, if that child is a keeper. */
void orphans_note_child(struct supervision *supervision, pid_t pid, int status);

/* After reaping: kills what dead keepers have left behind, and ends their slots once it is all
 * gone. Orphans cannot be told apart, so every child goes that is neither a keeper nor `spared`. */
void orphans_kill(struct supervision *supervision, const struct pids *spared);
