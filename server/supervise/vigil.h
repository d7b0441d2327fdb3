/* The warden process itself. Private to this module; warden.h is the node's side of it. */
#pragma once

#include "supervise/board.h"

/* The body of a process that the node has just forked, with every signal blocked. */
_Noreturn void vigil_main(struct board *board);
