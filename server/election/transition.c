#include "election/transition.h"

#include <stddef.h>

#include "base/check.h"

/* The first row that fits wins. The only way out of leading is closing, and the only way out of
 * closing is that all services have closed, so no epoch is resumed. */
static const struct transition transitions[] = {
    {GROUP_OBSERVER, FACT_CANDIDATE, GROUP_STANDBY, "joined", NULL},
    {GROUP_STANDBY, FACT_LEFT, GROUP_OBSERVER, "left", NULL},
    {GROUP_STANDBY, FACT_HAS_MAIN, GROUP_ACQUIRING, "got main", NULL},
    {GROUP_ACQUIRING, FACT_LEFT, GROUP_OBSERVER, "left", NULL},
    {GROUP_ACQUIRING, FACT_LOST_MAIN, GROUP_STANDBY, "lost main", NULL},
    {GROUP_ACQUIRING, FACT_HAS_GUARD, GROUP_LEADING, "got guard", NULL},
    {GROUP_LEADING, FACT_SERVICE_FAILED, GROUP_CLOSING, "a service failed", "service_failed"},
    {GROUP_LEADING, FACT_UNHEALTHY, GROUP_CLOSING, "unhealthy", "unhealthy"},
    {GROUP_LEADING, FACT_LEFT, GROUP_CLOSING, "resigned", "resigned"},
    {GROUP_LEADING, FACT_LEASE_ENDING, GROUP_CLOSING, "lease running out", "lease_expired"},
    {GROUP_LEADING, FACT_LOST_GUARD, GROUP_CLOSING, "lost guard", "lease_expired"},
    {GROUP_LEADING, FACT_LOST_MAIN, GROUP_CLOSING, "lost main", NULL},
    {GROUP_CLOSING, FACT_ALL_CLOSED, GROUP_STANDBY, "all closed", NULL},
};

const struct transition *transition_find(enum group_state state, unsigned facts)
{
    for (size_t i = 0; i < COUNT_OF(transitions); i++)
        if (transitions[i].from == state && (facts & (unsigned)transitions[i].fact) != 0)
            return &transitions[i];
    return NULL;
}
