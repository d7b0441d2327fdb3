#include "app/app.h"

#include <stdlib.h>

#include "base/clock.h"
#include "feed/feed.h"
#include "supervise/http_service.h"
#include "supervise/warden.h"

bool app_open(struct app *app, const struct settings *settings, const char *url,
              struct error *error)
{
    *app = (struct app){.settings = settings,
                        .runtime = runtime_new(settings, url, url != NULL, error)};
    app->warden = app->runtime ? warden_new(app->runtime, error) : NULL;
    if (!app->warden)
        return false;
    app->elector = runtime_elector(app->runtime);
    app->feeds = feeds_new(runtime_loop(app->runtime), settings->memory_bytes);
    app->http_services = url ? http_services_new(app->runtime, app->warden) : NULL;
    return true;
}

bool app_run(struct app *app, struct error *error)
{
    bool ran = runtime_run(app->runtime, error);
    return feeds_conclude(app->feeds, ran ? error : NULL) && ran;
}

void app_close(struct app *app)
{
    http_services_free(app->http_services);
    feeds_free(app->feeds);
    /* Each hosted group is one allocation; see hosted_group.c. */
    for (struct group *each = NULL; app->elector && (each = elector_next(app->elector, each));)
        free(group_data(each));
    warden_free(app->warden);
    runtime_free(app->runtime);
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
