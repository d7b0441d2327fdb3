/* The requests that nodes send to their witnesses, and the verdicts. Each goes to a host, where a
 * later process than the one that it was meant for may get it. */
#include "world/world.h"

static const char *const urls[HOSTS] = {"a", "b", "c", "d"};

const char *messages_url(const struct host *host)
{
    return urls[host - host->world->hosts];
}

static struct message *inbox(const struct host *host)
{
    return host->world->storage->messages[host - host->world->hosts];
}

static void post(struct host *to, struct message message, int64_t delay_ms)
{
    if (!to->elector || to->message_count == MESSAGES)
        return;
    message.at_ms = to->world->now_ms + delay_ms;
    inbox(to)[to->message_count++] = message;
    host_wake(to, message.at_ms);
}

static void transmit(struct host *from, struct host *to, struct message message)
{
    struct world *world = from->world;
    message.from = from;
    if (world->now_ms < from->unheard_until_ms[to - world->hosts])
        return;
    if (world->now_ms >= from->garbled_until_ms) {
        bool slow = message.answered && world->now_ms < from->slow_until_ms;
        post(to, message,
             slow ? from->lease_ms * 15 / 100 : world_draw(world, 0, world->plan.latency_ms));
        return;
    }
    for (int64_t copies = world_draw(world, 0, 2); copies > 0; copies--) {
        int64_t delay_ms =
            world_draw(world, 0, from->lease_ms * (world_chance(world, 70) ? 1 : 4) / 2);
        world->trouble_until_ms = time_max(world->trouble_until_ms, world->now_ms + delay_ms);
        post(to, message, delay_ms);
    }
}

static void take(struct host *host, struct message message)
{
    if (message.answered) {
        TRACE(host->world, host, "has verdict %d from %c", message.verdict, message.from->label);
        elector_on_verdict(host->elector, &message.ask, message.verdict, host_local_ms(host));
        return;
    }
    message.answered = true;
    message.verdict = elector_on_ask(host->elector, &message.ask, host_local_ms(host));
    host->world->tally->of[COUNT_CONFIRMATIONS] += message.verdict == VERDICT_CONFIRMED;
    transmit(host, message.from, message);
}

void messages_receive(struct host *host)
{
    struct message *messages = inbox(host);
    for (size_t i = host->message_count; i-- > 0;) {
        struct message message = messages[i];
        if (message.at_ms <= host->world->now_ms) {
            messages[i] = messages[--host->message_count];
            take(host, message);
        }
    }
}

void messages_send(struct host *host)
{
    struct message message = {0};
    struct witness to;
    while (elector_next_ask(host->elector, host_local_ms(host), &message.ask, &to))
        transmit(host, &host->world->hosts[to.url[0] - 'a'], message);
}

int64_t messages_wake_ms(const struct host *host)
{
    int64_t at_ms = host_true_ms(host, elector_ask_at_ms(host->elector));
    for (size_t i = 0; i < host->message_count; i++)
        at_ms = time_min(at_ms, inbox(host)[i].at_ms);
    return at_ms;
}
