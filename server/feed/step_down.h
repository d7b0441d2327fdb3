/* The end of a leadership, for its stream. The guard is held meanwhile, so no successor starts. */
#pragma once

#include "feed/losses.h"

struct step_down {
    enum {
        STEP_DOWN_NONE,
        STEP_DOWN_FINISHING, /* consumers are given what they are owed */
        STEP_DOWN_FLUSHING,  /* what they took leaves this machine, so that the mark can be exact */
    } phase;
    int64_t timeout_ms; /* for finishing */
    int64_t began_ms;
    int64_t flushed_by_ms;
};

void step_down_begin(struct step_down *step_down, struct stream *stream, int64_t now_ms);

/* Returns when to call again. Once the phase is STEP_DOWN_NONE, the mark has been left and losses
 * have been told. `leaving` is as for losses_on_step_down(). */
int64_t step_down_continue(struct step_down *step_down, struct losses *losses, bool leaving,
                           int64_t now_ms);
