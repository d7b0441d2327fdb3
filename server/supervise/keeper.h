/* A keeper: the parent and subreaper of one child service. Private to this module. It is forked
 * ahead of need and serves one leadership after another, so that a takeover pays for no fork. */
#pragma once

#include "supervise/shared_state.h"

/* The body of a process that `warden` has just forked. It ends once the node or that warden is
 * gone and no command runs. */
_Noreturn void keeper_main(struct supervision *supervision, const struct job *job, pid_t warden);
