#include "feed/losses.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "election/policy.h"
#include "election/protocol.h"
#include "election/succession.h"
#include "log/log.h"
#include "stream/backlog.h"

#define LOG_EVERY_MS 5000 /* about drops, which go on for as long as the buffer is too small */
#define SUCCESSOR_LOOK_EVERY_MS 100

static void tell(struct losses *losses, uint64_t tuples, const char *reason)
{
    if (tuples == 0)
        return;
    log_error("tuples may be lost", LOG_TEXT("group", group_name(losses->group)),
              LOG_NUMBER("tuples", tuples), LOG_TEXT("reason", reason));
    backlog_count_lost(losses->stream, tuples);
    losses->total->tuples += tuples;
}

const char *losses_on_lead(struct losses *losses, int64_t last_epoch)
{
    bool followed = false;
    (void)group_progress_after_ms(losses->group, last_epoch, &followed);
    if (losses->awaits_successor && followed)
        tell(losses, backlog_lacked_by(losses->stream, TIME_NEVER),
             "a consumer had not taken them, and another node has led while this one was cut off");

    const char *mark = group_mark(losses->group);
    losses->awaits_successor = losses->led_to_the_end = false;
    /* A leader that left no mark could not judge for itself. It was last seen owing tuples from
     * before this node had a stream, unless it had never been fed and so reported no moment. */
    int64_t owed_for_ms = losses->opened_ms - group_progress_ms(losses->group);
    bool lacks = owed_for_ms > 0 && owed_for_ms < PROTOCOL_LAG_MAX_MS / 2;
    if (!mark && lacks && group_stood_by(losses->group))
        mark = MARK_LOST;
    losses->inherited_gap = mark && strncmp(mark, MARK_LOST, strlen(MARK_LOST)) == 0;
    return mark;
}

static uint64_t lacked_by_successor(const struct losses *losses)
{
    int64_t fed_ms = TIME_NEVER;
    (void)group_successor(losses->group, &fed_ms);
    return backlog_lacked_by(losses->stream, fed_ms);
}

bool losses_are_covered(const struct losses *losses)
{
    return lacked_by_successor(losses) == 0;
}

/* A node that stays a candidate may yet put the tuples out itself, and a successor that holds them
 * may yet drop out. So the node watches until another has begun, or until its own `end`. */
static enum mark_verdict judge(struct losses *losses, bool end)
{
    int64_t fed_ms = TIME_NEVER;
    bool has_successor = group_successor(losses->group, &fed_ms);
    uint64_t lacked = backlog_lacked_by(losses->stream, fed_ms);
    bool decided = lacked > 0 ? has_successor || losses->led_to_the_end
                              : has_successor && group_successor_began(losses->group);
    losses->awaits_successor = !end && !decided && backlog_had_reader(losses->stream);
    if (losses->awaits_successor)
        return lacked > 0 ? VERDICT_OPEN : VERDICT_COVERED;
    tell(losses, lacked,
         has_successor ? "a consumer had not taken them, and the next leader has not been fed for "
                         "long enough to hold them"
                       : "a consumer had not taken them, and no other node is known to take over");
    return lacked > 0 ? VERDICT_LOST : VERDICT_COVERED;
}

enum mark_verdict losses_on_step_down(struct losses *losses, bool leaving)
{
    losses->led_to_the_end = leaving;
    return judge(losses, false);
}

/* For a gap that the last leader left, the exit status that tells is that leader's. */
static void tell_replay_gap(struct losses *losses)
{
    log_warn("tuples may be lost before the replay", LOG_TEXT("group", group_name(losses->group)),
             LOG_TEXT("reason", "this node was not yet fed, or has dropped them, and the last "
                                "leader is not known to have put them out"));
    losses->total->gaps += !losses->inherited_gap && backlog_has_out_port(losses->stream);
}

int64_t losses_tick(struct losses *losses, int64_t now_ms)
{
    if (losses->awaits_successor)
        (void)judge(losses, false);
    int64_t next_ms = losses->awaits_successor ? now_ms + SUCCESSOR_LOOK_EVERY_MS : TIME_NEVER;

    struct stream_stats stats = stream_stats(losses->stream);
    struct log_field group = LOG_TEXT("group", group_name(losses->group));
    if (stats.replay_gaps > losses->replay_gaps)
        tell_replay_gap(losses);
    losses->replay_gaps = stats.replay_gaps;
    if (stats.consumers_cut_off > losses->consumers_cut_off)
        log_warn(
            "slow consumer cut off", group,
            LOG_NUMBER("consumers", stats.consumers_cut_off - losses->consumers_cut_off),
            LOG_NUMBER("consumer_timeout_ms", stream_options(losses->stream)->consumer_timeout_ms));
    losses->consumers_cut_off = stats.consumers_cut_off;

    if (stats.dropped == losses->dropped)
        return next_ms;
    if (now_ms < losses->next_log_ms)
        return time_min(next_ms, losses->next_log_ms);
    log_warn("tuples dropped that a replay or a consumer was owed", group,
             LOG_NUMBER("tuples", stats.dropped - losses->dropped),
             LOG_TEXT("hint", "raise buffer or memory"));
    losses->dropped = stats.dropped;
    losses->next_log_ms = now_ms + LOG_EVERY_MS;
    return next_ms;
}

void losses_on_end(struct losses *losses)
{
    if (losses->awaits_successor)
        (void)judge(losses, true);
    else if (!losses->led_to_the_end && !group_is_led_elsewhere(losses->group) &&
             backlog_has_out_port(losses->stream))
        tell(losses, backlog_of_standby(losses->stream), "they came while no leader was known");
    tell(losses, backlog_of_when_ports(losses->stream),
         "a consumer of when-leader or when-not-leader had not taken them");
    losses->next_log_ms = TIME_LONG_AGO;
    (void)losses_tick(losses, clock_now_ms());
}

bool losses_check(const struct loss_total *total, struct error *error)
{
    if (total->tuples > 0)
        return error_set(error, ERROR_REFUSED,
                         "%" PRIu64 " accepted tuples were not delivered, and may be lost",
                         total->tuples);
    return total->gaps == 0 ||
           error_set(error, ERROR_REFUSED, "the output may have a gap, where this node took over");
}
