#include "app/app.h"

#include <stdlib.h>

#include "app/node_client.h"
#include "app/witness_calls.h"
#include "base/clock.h"
#include "feed/feed.h"
#include "journal/output.h"
#include "journal/writer.h"
#include "supervise/http_service.h"
#include "supervise/prober.h"
#include "supervise/warden.h"

static int64_t stop_at_ms(void *user)
{
    struct app *app = user;
    int64_t until_ms = TIME_LONG_AGO;
    struct error error;
    if (!journal_writers_finish(app->journals, &until_ms, &error))
        runtime_fail(app->runtime, &error);
    return until_ms;
}

bool app_open(struct app *app, const struct settings *settings, const char *url,
              struct error *error)
{
    bool serves = settings->listen != NULL || settings->parent != 0;
    *app = (struct app){.settings = settings, .runtime = runtime_new(settings, url, serves, error)};
    app->warden = app->runtime ? warden_new(app->runtime, error) : NULL;
    if (!app->warden)
        return false;
    app->elector = runtime_elector(app->runtime);
    app->node_client = serves ? node_client_new(runtime_loop(app->runtime), settings) : NULL;
    app->witness_calls =
        settings->ride_out_ms > 0 ? witness_calls_new(app->runtime, app->node_client) : NULL;
    app->http_client = http_client_new(runtime_loop(app->runtime), settings->tls_ca);
    app->probers = probers_new(app->runtime, app->warden, app->http_client);
    app->subscribers.links.runtime = app->runtime;
    app->feeds = feeds_new(runtime_loop(app->runtime), settings->memory_bytes);
    app->journals =
        journals_new(runtime_loop(app->runtime), settings_store(settings), settings->lease_ms);
    runtime_delay_stop(app->runtime, stop_at_ms, app);
    app->http_services = serves ? http_services_new(app->runtime, app->warden) : NULL;
    return true;
}

bool app_run(struct app *app, struct error *error)
{
    bool ran = runtime_run(app->runtime, error);
    return feeds_conclude(app->feeds, ran ? error : NULL) && ran;
}

void app_close(struct app *app)
{
    probers_free(app->probers);
    http_client_free(app->http_client);
    http_services_free(app->http_services);
    if (app->journals) {
        journal_writers_free(app->journals);
        journal_outputs_free(app->journals);
        journals_free(app->journals);
    }
    feeds_free(app->feeds);
    /* Each hosted group is one allocation; see hosted_group.c. */
    for (struct group *each = NULL; app->elector && (each = elector_next(app->elector, each));)
        free(group_data(each));
    leader_links_close(&app->subscribers.links);
    witness_calls_free(app->witness_calls);
    node_client_free(app->node_client);
    warden_free(app->warden);
    runtime_free(app->runtime);
}

void app_end_services_of(struct app *app, pid_t pid)
{
    http_services_end_process(app->http_services, pid);
}

size_t app_memory_bytes(const struct app *app)
{
    return feeds_memory_bytes(app->feeds);
}

const char *app_why_not_ready(const struct app *app)
{
    if (runtime_is_shutting_down(app->runtime))
        return "it is shutting down";
    if (elector_is_ready(app->elector, clock_now_ms()))
        return NULL;
    return node_stats(runtime_node(app->runtime)).db_up ? "it has not joined its groups yet"
                                                        : "it cannot reach the database";
}
