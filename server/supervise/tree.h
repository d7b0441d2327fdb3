/* The descendants of this process, as /proc lists them. Private to this module. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "base/error.h"

/* Start with all zero, and free `items`. */
struct pids {
    pid_t *items;
    size_t count;
    size_t capacity;
};

void pids_add(struct pids *pids, pid_t pid);
void pids_remove(struct pids *pids, pid_t pid);

/* True for a child of this process, dead or alive, that has not been reaped. */
bool tree_is_child(pid_t pid);

/* Checks that /proc is mounted, belongs to our pid namespace and lists children. */
bool tree_check(struct error *error);

/* Appends the children of `parent`, zombies included. False if they could not be read. */
bool tree_add_children(struct pids *pids, pid_t parent);

/* Signals each descendant once. `group`, unless 0, is a process group made only of descendants.
 * `already_signalled`, unless 0, is one that has had the signal already. */
void tree_signal(int signal_number, pid_t group, pid_t already_signalled);

/* Kills every descendant, but for the children in `spared` (or NULL) and theirs. True if there was
 * none. Otherwise a SIGCHLD follows: reap, and call again, since some may have forked meanwhile. */
bool tree_kill(const struct pids *spared);
