#include "runtime/runtime.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "base/text.h"
#include "log/log.h"
#include "runtime/event_log.h"
#include "runtime/systemd.h"

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP};

struct runtime {
    const struct settings *settings;
    struct node *node;
    uv_loop_t loop;
    uv_poll_t readable;
    uv_timer_t timer;
    uv_prepare_t prepare;
    uv_signal_t signals[COUNT_OF(handled_signals)];
    struct listener listener;
    struct text_list required_groups;
    void (*on_reload)(void *user);
    void *reload_user;
    int64_t (*stop_at_ms)(void *user);
    void *stop_user;
    struct error failure;
    bool announced_ready;
    bool shutting_down;
    bool refused_at_start;
};

static void check_required_groups(struct runtime *runtime, const struct event *event)
{
    /* Only the database knows whether a group "." or ".." is there from an earlier release. */
    bool refused = event->kind == EVENT_REJECTED && event->group != NULL &&
                   strcmp(event->text, TEXT_DOT_GROUP_REFUSAL) == 0;
    if (!refused && event->kind != EVENT_DB_UP)
        return;
    for (size_t i = 0; i < runtime->required_groups.count; i++) {
        const char *name = runtime->required_groups.items[i];
        struct error error;
        bool good = refused ? strcmp(name, group_name(event->group)) != 0 ||
                                  error_set(&error, ERROR_INVALID, "%s", event->text)
                            : node_check_group_name(runtime->node, name, &error);
        if (!good)
            runtime_fail(runtime, &error);
    }
}

static void on_event(void *user, const struct event *event)
{
    struct runtime *runtime = user;
    event_log(runtime_elector(runtime), event);
    if (event->kind == EVENT_FATAL) {
        error_set(&runtime->failure, ERROR_REFUSED, "%s", event->text);
        runtime->refused_at_start = true;
    }
    check_required_groups(runtime, event);
}

static void on_readable(uv_poll_t *handle, int status, int events)
{
    (void)events;
    CHECK(status == 0);
    node_process(((struct runtime *)handle->data)->node);
}

static void on_timer(uv_timer_t *handle)
{
    node_process(((struct runtime *)handle->data)->node);
}

/* Runs before each wait, since any callback may have given the node work. */
static void on_prepare(uv_prepare_t *handle)
{
    struct runtime *runtime = handle->data;
    struct elector *elector = runtime_elector(runtime);
    int stop_in_ms = INT_MAX;
    if (runtime->shutting_down && elector_is_done(elector)) {
        int64_t at_ms =
            runtime->stop_at_ms ? runtime->stop_at_ms(runtime->stop_user) : TIME_LONG_AGO;
        stop_in_ms = clock_timeout_ms(at_ms, clock_now_ms());
    }
    if (runtime->refused_at_start || stop_in_ms == 0) {
        uv_stop(&runtime->loop);
        return;
    }
    if (!runtime->announced_ready && elector_is_ready(elector, clock_now_ms())) {
        runtime->announced_ready = true;
        log_info("ready");
        systemd_notify("READY=1");
    }
    uv_update_time(&runtime->loop);
    uv_timer_start(&runtime->timer, on_timer,
                   (uint64_t)time_min(node_timeout_ms(runtime->node), stop_in_ms), 0);
}

static void on_signal(uv_signal_t *handle, int signal_number)
{
    struct runtime *runtime = handle->data;
    if (signal_number == SIGHUP && runtime->on_reload) {
        runtime->on_reload(runtime->reload_user);
    } else if (signal_number != SIGHUP) {
        log_info(runtime->shutting_down ? "still closing services" : "shutting down",
                 LOG_TEXT("signal", signal_number == SIGINT ? "SIGINT" : "SIGTERM"));
        runtime_shut_down(runtime);
    }
}

static void start_handles(struct runtime *runtime)
{
    uv_loop_t *loop = &runtime->loop;
    runtime->readable.data = runtime->timer.data = runtime->prepare.data = runtime;
    CHECK(uv_poll_init(loop, &runtime->readable, node_fd(runtime->node)) == 0);
    CHECK(uv_poll_start(&runtime->readable, UV_READABLE, on_readable) == 0);
    CHECK(uv_timer_init(loop, &runtime->timer) == 0);
    CHECK(uv_prepare_init(loop, &runtime->prepare) == 0);
    CHECK(uv_prepare_start(&runtime->prepare, on_prepare) == 0);
    for (size_t i = 0; i < COUNT_OF(handled_signals); i++) {
        runtime->signals[i].data = runtime;
        CHECK(uv_signal_init(loop, &runtime->signals[i]) == 0);
        CHECK(uv_signal_start(&runtime->signals[i], on_signal, handled_signals[i]) == 0);
    }
}

struct runtime *runtime_new(const struct settings *settings, const char *url, bool observe_all,
                            struct error *error)
{
    if (settings->ride_out_ms > 0 && !url) {
        error_set(error, ERROR_INVALID,
                  "ride-out needs listen, at an address that the other nodes can reach");
        return NULL;
    }
    const struct node_config config = {
        .store = settings_store(settings),
        .id = settings->id,
        .url = url,
        .lease_ms = settings->lease_ms,
        .ride_out_ms = settings->ride_out_ms,
        .observe_all = observe_all,
    };
    struct runtime *runtime = check_alloc(calloc(1, sizeof *runtime));
    runtime->settings = settings;
    int status = uv_loop_init(&runtime->loop);
    if (status != 0) {
        error_set(error, ERROR_SYSTEM, "cannot make an event loop: %s", uv_strerror(status));
        free(runtime);
        return NULL;
    }
    runtime->node = node_new(&config, error);
    if (runtime->node == NULL) {
        (void)uv_loop_close(&runtime->loop);
        free(runtime);
        return NULL;
    }
    runtime->listener = (struct listener){.on_event = on_event, .user = runtime};
    elector_listen(runtime_elector(runtime), &runtime->listener);
    start_handles(runtime);
    return runtime;
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

void runtime_free(struct runtime *runtime)
{
    if (runtime == NULL)
        return;
    /* Closing the handles restores the default actions; a late signal must not change the status
     * of a process that has already resigned. */
    sigset_t late;
    sigemptyset(&late);
    for (size_t i = 0; i < COUNT_OF(handled_signals); i++)
        sigaddset(&late, handled_signals[i]);
    pthread_sigmask(SIG_BLOCK, &late, NULL);

    uv_close((uv_handle_t *)&runtime->readable, NULL);
    node_free(runtime->node);
    runtime->node = NULL;
    uv_walk(&runtime->loop, close_handle, NULL);
    uv_run(&runtime->loop, UV_RUN_DEFAULT);
    CHECK(uv_loop_close(&runtime->loop) == 0);
    text_list_clear(&runtime->required_groups);
    free(runtime);
}

uv_loop_t *runtime_loop(struct runtime *runtime)
{
    return &runtime->loop;
}

struct node *runtime_node(const struct runtime *runtime)
{
    return runtime->node;
}

struct elector *runtime_elector(const struct runtime *runtime)
{
    return node_elector(runtime->node);
}

const struct settings *runtime_settings(const struct runtime *runtime)
{
    return runtime->settings;
}

void runtime_require_group(struct runtime *runtime, const char *name)
{
    text_list_add(&runtime->required_groups, check_alloc(strdup(name)));
}

void runtime_on_reload(struct runtime *runtime, void (*hook)(void *user), void *user)
{
    runtime->on_reload = hook;
    runtime->reload_user = user;
}

void runtime_delay_stop(struct runtime *runtime, int64_t (*hook)(void *user), void *user)
{
    runtime->stop_at_ms = hook;
    runtime->stop_user = user;
}

bool runtime_run(struct runtime *runtime, struct error *error)
{
    uv_run(&runtime->loop, UV_RUN_DEFAULT);
    if (runtime->failure.kind != ERROR_NONE)
        return error_set(error, runtime->failure.kind, "%s", runtime->failure.text);
    return true;
}

void runtime_shut_down(struct runtime *runtime)
{
    if (!runtime->shutting_down) {
        runtime->shutting_down = true;
        systemd_notify("STOPPING=1");
        elector_shut_down(runtime_elector(runtime));
    }
}

bool runtime_is_shutting_down(const struct runtime *runtime)
{
    return runtime->shutting_down;
}

void runtime_fail(struct runtime *runtime, const struct error *error)
{
    if (runtime->failure.kind == ERROR_NONE)
        runtime->failure = *error;
    runtime_shut_down(runtime);
}
