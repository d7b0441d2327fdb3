/* What the runs did and checked, so that a check that never applies is noticed. */
#pragma once

#include <stdint.h>

enum count {
    COUNT_STEPS,
    COUNT_CALLS,
    COUNT_FAULTS,
    COUNT_LOST_GRANTS,
    COUNT_LEADERSHIPS,
    COUNT_TAKEOVERS,
    COUNT_BLIPS,
    COUNT_RIDES,
    COUNT_CONFIRMATIONS,
    COUNT_RIDING_LOSSES,
    COUNT_LOSSES_LEFT_OUT,
    COUNT_REBALANCED,
    COUNT_SETTLED,
    COUNT_TAILED,
    COUNT_GAPS,
    COUNT_SUNK,
    COUNT_EXCUSED,
    COUNT_FOLLOWED,
    COUNT_LOSSES_TOLD,
    COUNTS,
};

struct tally {
    uint64_t of[COUNTS];
    int64_t slowest_takeover_permille; /* of a lease */
};
