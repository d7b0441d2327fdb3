/* A tuple that was accepted is delivered, or somebody is told. This is the one place that decides
 * when the operator is: by a log line, by a counter in stream_stats(), and by the exit status. A
 * consumer that says where it stopped is told by a gap instead; see stream/resume.h. */
#pragma once

#include "base/error.h"
#include "election/group.h"
#include "stream/stream.h"

/* Of all the groups that a node has had. */
struct loss_total {
    uint64_t tuples;
    uint64_t gaps; /* whose size is not known */
};

struct losses {
    struct group *group;
    struct stream *stream;
    struct loss_total *total;
    int64_t opened_ms;
    bool awaits_successor; /* this node has stepped down, and nobody has taken over yet */
    bool led_to_the_end;   /* it left the group as its leader */
    bool inherited_gap;    /* a gap before this leadership's replay is not of this node's making */

    /* What the log has been told. */
    uint64_t dropped;
    uint64_t consumers_cut_off;
    uint64_t replay_gaps;
    int64_t next_log_ms;
};

/* As a leadership starts, after this stream's `last_epoch`. Returns the mark for stream_lead(). */
const char *losses_on_lead(struct losses *losses, int64_t last_epoch);

/* Whether the next leader, as far as it is known, holds all that consumers are still owed. */
bool losses_are_covered(const struct losses *losses);

/* Once the output has stopped. With `leaving`, this node will not lead with these tuples again. */
enum mark_verdict losses_on_step_down(struct losses *losses, bool leaving);

/* Tells what has happened since the last call. Returns when to call again, or TIME_NEVER. */
int64_t losses_tick(struct losses *losses, int64_t now_ms);

/* When the tuples are about to be freed, while the consumers are still connected. */
void losses_on_end(struct losses *losses);

/* Fails if the node must not exit with 0. */
bool losses_check(const struct loss_total *total, struct error *error);
