#include "http/turn.h"

#include <stdint.h>

#include "base/check.h"
#include "base/clock.h"
#include "http/async_request.h"

/* How long passes go on in one turn, and how long scheduled requests do. */
#define TURN_MS 5

/* One pass may read only 8 KiB of an upload, so this many go into one write to its consumers. */
#define PASSES_PER_TURN 8

/* A resumed request needs a pass to get its reply, one to send it and one to end. */
#define CLOSING_PASSES 4

/* Each quota is a few milliseconds of the usual steps of its kind. */
static const unsigned steps_per_pass[WORK_KINDS] = {
    [WORK_OTHER] = 16,     [WORK_STATUS] = 256,  [WORK_SERVICE] = 32, [WORK_UPLOAD] = 32,
    [WORK_LONG_REPLY] = 8, [WORK_HANDSHAKE] = 4, [WORK_WITNESS] = 64,
};

bool turn_take_step(struct connection *connection, enum work work)
{
    struct work_queue *queue = &connection->http->queues[work];
    if (connection->has_step) {
        connection->has_step = false;
        return true;
    }
    if (queue->steps_left > 0) {
        queue->steps_left--;
        return true;
    }
    MHD_suspend_connection(connection->mhd);
    connection->postponed = true;
    TAILQ_INSERT_TAIL(&queue->postponed, connection, queue_link);
    connection->http->daemon_is_due = true;
    return false;
}

bool turn_take_read(struct connection *connection, enum work work)
{
    uint64_t pass = connection->http->pass_count;
    if (connection->read_pass != pass && !turn_take_step(connection, work))
        return false;
    connection->read_pass = pass;
    return true;
}

/* Those that have waited are given their steps before the pass begins, so newcomers get only what
 * is left. Returns whether any still wait. */
static bool hand_out_steps(struct work_queue *queue, size_t steps)
{
    for (; steps > 0 && !TAILQ_EMPTY(&queue->postponed); steps--) {
        struct connection *connection = TAILQ_FIRST(&queue->postponed);
        TAILQ_REMOVE(&queue->postponed, connection, queue_link);
        connection->postponed = false;
        connection->has_step = true;
        connection_wake(connection);
    }
    queue->steps_left = steps;
    return !TAILQ_EMPTY(&queue->postponed);
}

/* A daemon has no timeouts of its own, so any that it reports is work left over. */
static bool has_work_left(const struct daemon *daemon)
{
    MHD_UNSIGNED_LONG_LONG timeout_ms = 0;
    return MHD_get_timeout(daemon->mhd, &timeout_ms) == MHD_YES;
}

static void run_pass(struct http *http)
{
    bool some_wait = false;
    for (size_t work = 0; work < WORK_KINDS; work++)
        some_wait |= hand_out_steps(&http->queues[work], steps_per_pass[work]);
    http->daemon_is_due = some_wait;
    http->pass_count++;
    for (size_t kind = 0; kind < DAEMON_KINDS; kind++) {
        struct daemon *daemon = &http->daemons[kind];
        if (daemon_connections(daemon) > 0 || daemon->is_readable || has_work_left(daemon))
            CHECK(MHD_run(daemon->mhd) == MHD_YES);
        daemon->is_readable = false;
        daemon->arriving = 0; /* any that are left have failed */
    }
    connection_end_pass(http);
    for (size_t kind = 0; kind < DAEMON_KINDS; kind++)
        http->daemon_is_due |= has_work_left(&http->daemons[kind]);
}

/* Streams run straight after the daemon, so a tuple leaves in the turn in which it came. */
static void take_turn(uv_idle_t *idle)
{
    struct http *http = idle->data;
    int64_t until_ms = clock_now_ms() + TURN_MS;
    for (int pass = 0; pass < PASSES_PER_TURN && http->daemon_is_due; pass++) {
        run_pass(http);
        if (clock_now_ms() >= until_ms)
            break;
    }
    until_ms = clock_now_ms() + TURN_MS;
    while (async_run_next(http) && clock_now_ms() < until_ms)
        continue;
    if (http->daemon_is_due || !TAILQ_EMPTY(&http->due))
        uv_idle_start(idle, take_turn);
    else
        uv_idle_stop(idle);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct http *http = poll->data;
    for (size_t kind = 0; kind < DAEMON_KINDS; kind++)
        http->daemons[kind].is_readable |= poll == &http->daemons[kind].poll;
    http->daemon_is_due = true;
    take_turn(&http->idle);
}

void turn_start(struct http *http, uv_loop_t *loop)
{
    for (size_t work = 0; work < WORK_KINDS; work++)
        TAILQ_INIT(&http->queues[work].postponed);
    for (size_t kind = 0; kind < DAEMON_KINDS; kind++) {
        struct daemon *daemon = &http->daemons[kind];
        int fd = MHD_get_daemon_info(daemon->mhd, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
        CHECK(uv_poll_init(loop, &daemon->poll, fd) == 0);
        daemon->poll.data = http;
        CHECK(uv_poll_start(&daemon->poll, UV_READABLE, on_readable) == 0);
    }
    CHECK(uv_idle_init(loop, &http->idle) == 0);
    http->idle.data = http;
    http->on_idle = take_turn;
}

void turn_finish(struct http *http)
{
    for (int pass = 0; pass < CLOSING_PASSES; pass++) {
        while (async_run_next(http))
            continue;
        run_pass(http);
    }
    for (size_t work = 0; work < WORK_KINDS; work++)
        hand_out_steps(&http->queues[work], SIZE_MAX);
}
