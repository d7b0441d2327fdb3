/* One run: nodes with the real election, feed and stream code, a model database, and the network
 * between them. Moments are in true time, which no node can read, unless they say `local`. */
#pragma once

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "election/elector.h"
#include "election/service.h"
#include "election/witnesses.h"
#include "feed/feed.h"
#include "model/model.h"
#include "random.h"
#include "stream/cursor.h"
#include "stream/producer.h"
#include "tally.h"

#define HOSTS 4
#define GROUPS 3
#define PACKETS 32
#define MESSAGES 64
#define LINE_SIZE 512
#define RATE_ONE 10000

#define FOR_HOSTS(each, world)                                                                     \
    for (struct host * (each) = (world)->hosts;                                                    \
         (each) < (world)->hosts + (world)->plan.host_count; (each)++)

/* `host` may be NULL. The arguments are evaluated only in a traced run. */
#define TRACE(world, host, ...) ((world)->trace ? world_trace(world, host, __VA_ARGS__) : (void)0)

/* What the seed decides before the run. */
struct plan {
    size_t host_count;
    size_t group_count;
    int64_t lease_ms; /* the longest */
    int64_t shortest_lease_ms;
    int64_t latency_ms;     /* at most, each way, on a sound link */
    int64_t close_ms;       /* the longest that work takes to close */
    uint64_t faults;        /* a bit for each kind that is in use */
    int64_t fault_every_ms; /* at most; 0 for whenever all is calm again */
    int64_t faults_until_ms;
    int64_t ride_out_ms;        /* the longest, or 0 */
    int64_t rebalance_after_ms; /* 0 for off */

    bool streams; /* in the first group */
    bool has_sinks;
    bool has_tail;
    bool tail_has_key;
    int64_t tuple_every_ms;
    int64_t padding;
    int64_t feed_timeout_ms;
    struct stream_options stream;
};

enum reach {
    REACH_OPEN,
    REACH_REFUSED,
    REACH_SILENT,
};

struct outage {
    enum reach reach;
    int64_t until_ms;
};

enum arrival {
    ARRIVAL_REPLY,
    ARRIVAL_BUSY,
    ARRIVAL_RESET,
};

/* A node's connection, which behaves like store/store.c. */
struct link {
    int64_t connection; /* its number, or 0 */
    bool calling;
    int64_t deadline_ms;
    enum arrival arrival;
    int64_t arrival_ms;
    struct unread_notice {
        bool came;
        int64_t version;
        int64_t node_count; /* 0 if it concerns this node */
    } work, change;
    int64_t notices_ms;

    int64_t pause_ms;
    int64_t retry_ms;
    int64_t hurry_ms;
    int64_t connected_ms;
    int64_t dialed_ms; /* when the attempt under way ends */
    bool dial_succeeds;
};

/* A call on its way to the database. */
struct packet {
    int64_t at_ms;
    struct host *host;
    int64_t connection; /* 0 if nobody waits for the reply */
    struct request request;
    struct claim claims[GROUPS];
    char marks[GROUPS][MODEL_MARK_SIZE];
};

/* A request on its way to a witness, or the verdict on its way back. */
struct message {
    int64_t at_ms;
    struct host *from;
    struct ask ask;
    bool answered;
    enum verdict verdict;
};

/* A singleton service. It runs until it has closed, or is killed at the deadline that its warden
 * was last told, whether or not the node is running then. */
struct work {
    struct host *host;
    size_t place;
    struct group *group;
    struct service *service;
    bool open; /* as far as the node knows */
    bool stopping;
    int64_t epoch;
    int64_t exits_ms;
    int64_t killed_ms;
    int64_t rejoin_ms;
    int64_t eligible_ms; /* when its lead-if passes again; 0 while it passes */
};

struct consumer {
    struct cursor *cursor;
    bool awake;
    int64_t stalled_until_ms;
    int64_t slow_until_ms; /* it takes tuples at half the rate of the feed */
    size_t size;
    char line[LINE_SIZE];
};

/* A machine, and the node process that runs on it. */
struct host {
    struct world *world;
    char label;
    const char *name;
    int64_t lease_ms;
    int64_t ride_out_ms; /* 0 also stands for a released node, which acts the same */
    int64_t rate;        /* of its clock, in RATE_ONE */
    int64_t boot_local_ms;
    bool listens;
    int32_t priority;
    int64_t feed_lag_ms;

    struct outage cut;
    int64_t cut_at_change_ms; /* for this long, once it has sent a beat with other witnesses */
    int64_t unheard_until_ms[HOSTS]; /* what it sends to that host is lost */
    int64_t garbled_until_ms;        /* its messages to other nodes are late, lost or repeated */
    int64_t slow_until_ms;           /* its verdicts take 15% of a lease */
    int64_t flaky_until_ms;
    int64_t frozen_until_ms;
    int64_t feed_stalled_until_ms;
    int64_t stop_ms; /* its turn in a rolling restart, or TIME_NEVER */
    int64_t wake_ms; /* without a process: when one starts */

    struct elector *elector; /* NULL without a process */
    struct listener listener;
    bool shutting_down;
    bool logged_loss;
    struct link link;
    struct witness_list named; /* by its last beat */
    size_t message_count;
    struct work works[GROUPS];

    struct feeds *feeds;
    struct feed *feed;
    uv_timer_t *timer;
    uv_timer_cb on_timer;
    int64_t timer_ms;
    struct producer *producer;
    bool held; /* by back-pressure */
    bool producer_woken;
    int64_t first_key; /* that this process was fed */
    int64_t first_fed_ms;
    int64_t next_key;
    int64_t late_key;     /* the highest that reached it a period after it was made, */
    int64_t led_late_key; /* and the same when it last led */
    struct consumer sink; /* like the output of `switch` */
};

struct database {
    struct outage outage;
    int64_t wall_offset_ms;
    int64_t lost_epoch;      /* the highest that a lost commit may have held */
    int64_t failover_ms;     /* when the replica, which has stopped following, takes over */
    int64_t failover_for_ms; /* how long it is then away */
    int64_t locked_until_ms;
    int64_t fenced_until_ms;
    const char *fenced;
    bool has_backup;
    size_t packet_count;
};

/* A failover that loses the grant of `host`, which then rides; see outages.c. */
struct lost_grant {
    enum {
        LOST_AT_BACKUP,
        LOST_AT_HANDOVER,
        LOST_AT_FAILOVER
    } next;
    int64_t at_ms; /* or TIME_NEVER */
    struct host *host;
};

/* What has been seen of one group, and what is expected of it. */
struct record {
    int64_t epoch;
    struct host *leader; /* in that epoch, even if it is over */
    bool closing;
    bool rides; /* it must, until `riding_until_ms` */
    int64_t takeover_since_ms;
    int64_t takeover_by_ms;
};

/* Like `tail`: it resumes on whichever node leads, by key or else by epoch and position. */
struct tail {
    struct consumer consumer;
    struct host *host;
    int64_t key;
    int64_t fed_key; /* the node's newest when it was asked */
    int64_t epoch;   /* that it last read */
    uint64_t position;
    int64_t backlog_key; /* no replay need cover these: it had asked for them too recently */
    bool after_gap;
    bool ended_in_order; /* and so the leader has reported how far it got */
};

/* The tuples that leaders still owed their sinks when they stepped down in order. */
struct handed_over {
    const struct host *from; /* the last of them */
    bool from_has_gone;
    int64_t first_key;
    int64_t last_key;
    bool told;          /* a node has logged a loss since */
    int64_t untold_key; /* one that was passed over without that, or 0 */
    int64_t excused_until_ms;
};

/* Too large to clear for each run. */
struct storage {
    struct model model;
    struct model backup;
    struct packet packets[PACKETS];
    struct message messages[HOSTS][MESSAGES]; /* by the host that they go to */
    struct answer answers[HOSTS];
    struct answer unread;
};

struct world {
    struct random random;
    struct plan plan;
    struct tally *tally;
    struct storage *storage;
    FILE *trace;
    char violation[256];

    int64_t now_ms;
    int64_t fault_ms;
    int64_t trouble_until_ms;
    int64_t connections;
    int64_t leaderships;
    int64_t failures; /* of services */
    struct host hosts[HOSTS];
    struct database database;
    struct lost_grant lost_grant;

    struct record records[GROUPS];
    int64_t steady_until_ms; /* no leader may change */
    int64_t riding_until_ms; /* no leader with witnesses may */

    struct tail tail;
    struct handed_over handed_over;
    int64_t sunk_key;   /* the highest that any sink got */
    int64_t lacked_key; /* the highest that a new leader no longer held, or was never fed */
};

extern const char *const group_names[GROUPS];

/* world.c. A run returns false, with `violation` set, if a promise was broken. `trace` may be
 * NULL. */
bool world_run(struct world *world, uint64_t seed, FILE *trace);
void world_trace(const struct world *world, const struct host *host, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void world_trace_prefix(const struct world *world, const struct host *host);
void world_fail(struct world *world, const char *format, ...) __attribute__((format(printf, 2, 3)));

static inline int64_t world_draw(struct world *world, int64_t least, int64_t most)
{
    return random_between(&world->random, least, most);
}

static inline bool world_chance(struct world *world, int64_t percent)
{
    return random_percent(&world->random, percent);
}

/* plan.c */
void plan_draw(struct world *world);

/* host.c */
int64_t host_local_ms(const struct host *host);
int64_t host_true_ms(const struct host *host, int64_t local_ms);
bool host_leads(const struct host *host, size_t place);
void host_wake(struct host *host, int64_t at_ms);
void host_step(struct host *host);
void host_shut_down(struct host *host);
void host_end(struct host *host, int64_t restart_ms);
bool work_is_running(const struct work *work);

/* platform.c: what feed.c gets in place of libuv, the clock and the log */
void platform_enter(struct host *host);

/* link.c */
void link_open(struct host *host);
void link_receive(struct host *host);
void link_send(struct host *host);
int64_t link_wake_ms(const struct host *host);
void link_deliver(struct host *host, enum arrival arrival, int64_t after_ms);
void link_notify(struct host *host, const struct notice *notice);
enum reach link_reach(const struct host *host);
int64_t link_delay_ms(struct host *host); /* TIME_NEVER for a message that is lost */

/* database.c */
void database_open(struct world *world);
void database_post(struct host *host, const struct request *request, int64_t connection,
                   int64_t delay_ms);
int64_t database_wake_ms(const struct world *world);
void database_step(struct world *world);
void database_operate(struct world *world, struct request request);
void database_step_clock(struct world *world, int64_t by_ms);
void database_back_up(struct world *world);
void database_plan_failover(struct world *world, int64_t at_ms, int64_t for_ms);
bool database_restart(struct world *world, bool from_backup);
void database_go_down(struct world *world, int64_t for_ms);

/* messages.c */
const char *messages_url(const struct host *host);
void messages_receive(struct host *host);
void messages_send(struct host *host);
int64_t messages_wake_ms(const struct host *host);

/* outages.c: the faults that matter to nodes with `ride-out`, which last for up to `for_ms` */
void outages_stop_database(struct host *host, int64_t for_ms, bool calm);
void outages_split(struct host *host, int64_t for_ms);
void outages_cut_between(struct host *host, int64_t for_ms);
void outages_begin_lost_grant(struct host *host);
void outages_step_lost_grant(struct world *world);
void outages_on_beat(struct host *host, const struct call *call);

/* riding.c: the promise of `ride-out`, and its conditions */
bool riding_is_settled(const struct host *host);
bool riding_hides_change(const struct world *world, const struct model *backup);
void riding_expect(struct world *world, int64_t outage_ms);
void riding_check(struct world *world);

/* traffic.c */
void traffic_open(struct host *host);
void traffic_step(struct host *host);
int64_t traffic_wake_ms(const struct host *host);
void traffic_close(struct host *host);
void traffic_drop_tail(struct world *world);
/* A leader has failed, so the others may never have heard how far back the tail asked it to go. */
void traffic_excuse_tail(struct world *world);

/* faults.c */
void faults_inject(struct world *world);
void faults_end(struct world *world);

/* promises.c */
bool promises_is_calm(struct world *world);
void promises_on_state(struct host *host, const struct event *event);
void promises_after_step(struct host *host);
void promises_check_time(struct world *world);
void promises_expect_takeover(struct host *host);
void promises_expect_no_change(struct world *world);
void promises_expect_nothing(struct world *world);
void promises_on_input_lag(struct host *host);
void promises_on_output(struct host *host);
void promises_on_sunk(struct host *host, int64_t key);
void promises_on_tailed(struct host *host, int64_t key);
void promises_on_refusal(struct host *host, enum cursor_state state);

/* placement.c */
bool placement_is_settled(struct world *world);
int64_t placement_settles_in_ms(struct world *world);

/* delivery.c. An excuse is a fault outside the promise; it covers what has been handed over so far,
 * and what is until `until_ms`. */
void delivery_on_step_down(struct host *host);
void delivery_on_skip(struct host *host, int64_t first_key, int64_t last_key);
void delivery_on_log(struct host *host, const char *message);
void delivery_on_exit(struct host *host, bool succeeded);
void delivery_excuse(struct world *world, int64_t until_ms);
void delivery_check(struct world *world);
