/* What a node knows of the leaders before and after it. While it cannot reach the database, it
 * knows of no other. */
#pragma once

#include "election/types.h"

/* Whether work that has been asked to stop may go on: the guard is held, and the lease is sound. */
bool group_may_finish(const struct group *group, int64_t now_ms);

/* Whether another node owns main. If so, `fed_ms` is from when on the feed has reached that node,
 * on this node's clock, or TIME_NEVER if it had had no input when it was chosen. */
bool group_successor(const struct group *group, int64_t *fed_ms);

/* Whether that node has also been granted an epoch after this one's last. */
bool group_successor_began(const struct group *group);

/* Whether another node owned main or guard when this one last looked as a candidate. */
bool group_is_led_elsewhere(const struct group *group);

/* Whether this node has been a candidate while another held the guard. */
bool group_stood_by(const struct group *group);

/* What group_progress_ms() was when `epoch` ended, or earlier; TIME_LONG_AGO if that is too long
 * ago. `followed` tells whether a later epoch has ended too. */
int64_t group_progress_after_ms(const struct group *group, int64_t epoch, bool *followed);

/* For this folder only: call it before a row that has been read replaces the group's. */
struct reply_group;
void succession_on_row(struct group *group, const struct reply_group *read);
