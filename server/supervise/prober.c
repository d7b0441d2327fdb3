#include "supervise/prober.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/check.h"
#include "base/clock.h"
#include "base/text.h"
#include "election/fitness.h"
#include "election/service.h"
#include "log/log.h"
#include "supervise/probe.h"

static const char *const setting_names[] = {[PROBE_HEALTH] = "health", [PROBE_LEAD_IF] = "lead-if"};

struct tally {
    struct prober *prober;
    struct probe *probe; /* NULL if it is not set */
    struct probe_stats stats;
    int64_t passes_in_a_row;
    int64_t failures_in_a_row;
    int64_t failed_wall_ms; /* 0 before the first failure */
    char last_failure[LIMIT_DETAIL_BYTES + 1];
};

struct prober {
    struct probers *probers;
    struct group *group;
    struct probe_timing timing;
    struct tally tallies[PROBE_KINDS];
    struct service *service; /* tells `health` of each leadership; or NULL */
    int64_t started_ms;
    struct listener listener;
    LIST_ENTRY(prober) link;
};

struct probers {
    struct runtime *runtime;
    struct warden *warden;
    struct http_client *client;
    LIST_HEAD(, prober) all;
};

static void publish(const struct prober *prober)
{
    char *json = json_print(prober_to_json(prober->group), "");
    group_show_probes(prober->group, json);
    free(json);
}

static void set_state(struct tally *tally, enum probe_state state)
{
    const struct prober *prober = tally->prober;
    struct log_field group = LOG_TEXT("group", group_name(prober->group));
    struct log_field probe = LOG_TEXT("probe", setting_names[tally - prober->tallies]);
    tally->stats.state = state;
    if (state == PROBE_PASSING)
        log_info("probe passes", group, probe);
    else if (state == PROBE_FAILING)
        log_warn("probe fails", group, probe, LOG_TEXT("detail", tally->last_failure));
    publish(prober);
}

static void count(struct tally *tally, const char *failure)
{
    tally->passes_in_a_row = failure ? 0 : tally->passes_in_a_row + 1;
    tally->failures_in_a_row = failure ? tally->failures_in_a_row + 1 : 0;
    if (!failure)
        return;
    tally->stats.failures++;
    tally->failed_wall_ms = clock_wall_ms();
    (void)snprintf(tally->last_failure, sizeof tally->last_failure, "%s", failure);
    text_make_printable(tally->last_failure);
    /* The database is not written at every try of a probe that keeps failing. */
    if (tally->failures_in_a_row == 1)
        publish(tally->prober);
}

static void on_health(void *user, const char *failure)
{
    struct tally *tally = user;
    struct prober *prober = tally->prober;
    bool starting = tally->stats.state == PROBE_STARTING;
    count(tally, failure);
    if (!failure && starting) {
        group_note_healthy(prober->group);
        set_state(tally, PROBE_PASSING);
    }
    if (!failure ||
        (starting ? clock_now_ms() - prober->started_ms < prober->timing.start_timeout_ms
                  : tally->failures_in_a_row < prober->timing.failures))
        return;
    char why[LIMIT_DETAIL_BYTES + 1];
    (void)snprintf(why, sizeof why, "%s%.260s", starting ? "did not pass in start-timeout: " : "",
                   tally->last_failure);
    text_make_printable(why);
    probe_stop(tally->probe);
    set_state(tally, PROBE_FAILING);
    group_note_unhealthy(prober->group, why);
}

/* The first result counts by itself. After that it takes several alike to change the state. */
static void on_lead_if(void *user, const char *failure)
{
    struct tally *tally = user;
    enum probe_state state = failure ? PROBE_FAILING : PROBE_PASSING;
    count(tally, failure);
    int64_t alike = failure ? tally->failures_in_a_row : tally->passes_in_a_row;
    if (state == tally->stats.state ||
        (tally->stats.state != PROBE_STARTING && alike < tally->prober->timing.failures))
        return;
    group_set_eligible(tally->prober->group, !failure, tally->last_failure);
    set_state(tally, state);
}

static void start_health(void *user, int64_t epoch)
{
    (void)epoch;
    struct prober *prober = user;
    struct tally *tally = &prober->tallies[PROBE_HEALTH];
    prober->started_ms = clock_now_ms();
    tally->failures_in_a_row = 0;
    set_state(tally, PROBE_STARTING);
    probe_start(tally->probe, prober->timing.interval_ms);
}

/* A service that is closing may well fail its probe, which says nothing of its health. */
static void stop_health(void *user)
{
    struct prober *prober = user;
    struct tally *tally = &prober->tallies[PROBE_HEALTH];
    probe_stop(tally->probe);
    set_state(tally, PROBE_IDLE);
    service_closed(prober->service);
}

static void free_prober(struct prober *prober)
{
    struct group *group = prober->group;
    for (size_t kind = 0; kind < PROBE_KINDS; kind++)
        probe_free(prober->tallies[kind].probe);
    if (prober->service)
        service_remove(prober->service);
    group_set_eligible(group, true, NULL);
    group_require_health(group, false);
    group_show_probes(group, NULL);
    group_set_prober(group, NULL);
    elector_unlisten(runtime_elector(prober->probers->runtime), &prober->listener);
    LIST_REMOVE(prober, link);
    free(prober);
}

static void on_event(void *user, const struct event *event)
{
    if (event->kind == EVENT_STATE && event->to == GROUP_OBSERVER)
        free_prober(user);
}

static bool add_probe(struct prober *prober, enum probe_kind kind, const char *target,
                      struct error *error)
{
    const struct probers *probers = prober->probers;
    struct tally *tally = &prober->tallies[kind];
    tally->prober = prober;
    if (target[0] == '\0')
        return true;
    const struct probe_config config = {
        .target = target,
        .group = prober->group,
        .warden = probers->warden,
        .client = probers->client,
        .loop = runtime_loop(probers->runtime),
        .on_result = kind == PROBE_HEALTH ? on_health : on_lead_if,
        .user = tally,
    };
    tally->probe = probe_new(&config, error);
    return tally->probe || error_prefix(error, "%s", setting_names[kind]);
}

static bool start_probes(struct prober *prober, const struct probe_settings *settings,
                         struct error *error)
{
    static const struct service_ops health_ops = {
        .kind = "probe", .passive = true, .start = start_health, .stop = stop_health};
    if (!add_probe(prober, PROBE_HEALTH, settings->health, error) ||
        !add_probe(prober, PROBE_LEAD_IF, settings->lead_if, error))
        return false;
    if (prober->tallies[PROBE_HEALTH].probe) {
        prober->service = check_alloc(service_add(prober->group, "", &health_ops, prober, error));
        group_require_health(prober->group, true);
    }
    struct tally *lead_if = &prober->tallies[PROBE_LEAD_IF];
    if (lead_if->probe) {
        lead_if->stats.state = PROBE_STARTING;
        group_set_eligible(prober->group, false, NULL);
        probe_start(lead_if->probe, prober->timing.interval_ms);
    }
    publish(prober);
    return true;
}

static void change_timing(struct prober *prober, struct probe_timing timing)
{
    bool restart = timing.interval_ms != prober->timing.interval_ms;
    prober->timing = timing;
    for (size_t kind = 0; restart && kind < PROBE_KINDS; kind++)
        if (prober->tallies[kind].stats.state != PROBE_IDLE)
            probe_start(prober->tallies[kind].probe, timing.interval_ms);
}

bool probers_attach(struct probers *probers, struct group *group,
                    const struct probe_settings *settings, struct error *error)
{
    struct prober *prober = group_prober(group);
    if (prober)
        change_timing(prober, settings->timing);
    if (prober || (settings->health[0] == '\0' && settings->lead_if[0] == '\0'))
        return true;
    prober = check_alloc(malloc(sizeof *prober));
    *prober = (struct prober){.probers = probers,
                              .group = group,
                              .timing = settings->timing,
                              .listener = {.on_event = on_event, .user = prober, .group = group}};
    LIST_INSERT_HEAD(&probers->all, prober, link);
    elector_listen(runtime_elector(probers->runtime), &prober->listener);
    group_set_prober(group, prober);
    if (start_probes(prober, settings, error))
        return true;
    free_prober(prober);
    return false;
}

void probers_detach_if_unused(struct group *group)
{
    struct group_status status = group_status(group, clock_now_ms());
    if (group_prober(group) && status.state == GROUP_OBSERVER)
        free_prober(group_prober(group));
}

bool prober_stats(const struct group *group, enum probe_kind kind, struct probe_stats *stats)
{
    const struct prober *prober = group_prober(group);
    if (!prober || !prober->tallies[kind].probe)
        return false;
    *stats = prober->tallies[kind].stats;
    return true;
}

cJSON *prober_to_json(const struct group *group)
{
    static const char *const fields[] = {[PROBE_HEALTH] = "health", [PROBE_LEAD_IF] = "lead_if"};
    static const char *const states[] = {[PROBE_IDLE] = "idle",
                                         [PROBE_STARTING] = "starting",
                                         [PROBE_PASSING] = "passing",
                                         [PROBE_FAILING] = "failing"};
    const struct prober *prober = group ? group_prober(group) : NULL;
    if (!prober)
        return cJSON_CreateNull();
    cJSON *json = json_object();
    for (size_t kind = 0; kind < PROBE_KINDS; kind++) {
        const struct tally *tally = &prober->tallies[kind];
        if (!tally->probe)
            continue;
        char failed_at[TIME_TEXT_SIZE];
        clock_format(tally->failed_wall_ms, failed_at);
        cJSON *item = json_add(json, fields[kind], json_object());
        json_add_text(item, "state", states[tally->stats.state]);
        json_add_text(item, "last_failure", tally->failed_wall_ms ? tally->last_failure : NULL);
        json_add_text(item, "failed_at", tally->failed_wall_ms ? failed_at : NULL);
    }
    return json;
}

struct probers *probers_new(struct runtime *runtime, struct warden *warden,
                            struct http_client *client)
{
    struct probers *probers = check_alloc(malloc(sizeof *probers));
    *probers = (struct probers){.runtime = runtime, .warden = warden, .client = client};
    return probers;
}

void probers_free(struct probers *probers)
{
    for (struct prober *each = probers ? LIST_FIRST(&probers->all) : NULL, *next = NULL; each;
         each = next) {
        next = LIST_NEXT(each, link);
        free_prober(each);
    }
    free(probers);
}
