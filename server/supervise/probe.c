#include "supervise/probe.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/check.h"
#include "base/clock.h"
#include "base/limits.h"
#include "base/text.h"
#include "settings/setting.h"
#include "supervise/probe_command.h"

struct probe {
    struct probe_config config;
    uv_timer_t timer;
    int64_t interval_ms; /* 0 while it is stopped */
    bool trying;

    struct probe_command *command; /* NULL for a URL */
    struct http_call *call;
    size_t body_size;
    char body[LIMIT_PROBE_OUTPUT_BYTES + 1];
    char target[];
};

static void conclude(void *user, const char *failure)
{
    struct probe *probe = user;
    probe->trying = false;
    probe->config.on_result(probe->config.user, failure);
}

static void cancel_try(struct probe *probe)
{
    probe->trying = false;
    http_call_cancel(probe->call);
    probe->call = NULL;
    if (probe->command)
        probe_command_cancel(probe->command);
}

static bool is_success(int status)
{
    return status >= 200 && status < 300;
}

static void conclude_with_status(struct probe *probe, int status)
{
    probe->body[probe->body_size] = '\0';
    text_make_printable(probe->body);
    text_trim(probe->body);
    char failure[sizeof probe->body + 32];
    (void)snprintf(failure, sizeof failure, "HTTP %d%s%s", status,
                   probe->body[0] != '\0' ? ": " : "", probe->body);
    conclude(probe, is_success(status) ? NULL : failure);
}

/* The status decides, so a body is read only as far as it explains a failure. */
static bool on_body(void *user, const char *bytes, size_t size)
{
    struct probe *probe = user;
    size_t room = LIMIT_PROBE_OUTPUT_BYTES - probe->body_size;
    size_t taken = size < room ? size : room;
    memcpy(probe->body + probe->body_size, bytes, taken);
    probe->body_size += taken;
    int status = http_call_status(probe->call);
    if (taken == room || is_success(status)) {
        cancel_try(probe);
        conclude_with_status(probe, status);
    }
    return true;
}

static void on_reply(void *user, int status, const struct error *error)
{
    struct probe *probe = user;
    probe->call = NULL;
    if (error)
        conclude(probe, error->text);
    else
        conclude_with_status(probe, status);
}

static void begin_try(struct probe *probe)
{
    probe->trying = true;
    if (probe->command) {
        probe_command_start(probe->command, probe->config.group,
                            clock_now_ms() + probe->interval_ms);
        return;
    }
    /* A connection that was kept would hide a service that no longer accepts any. */
    const struct http_call_config call = {.url = probe->target,
                                          .own_connection = true,
                                          .on_data = on_body,
                                          .on_done = on_reply,
                                          .user = probe};
    probe->body_size = 0;
    probe->call = http_call_start(probe->config.client, &call);
}

static void time_out(struct probe *probe)
{
    char limit[SETTING_VALUE_SIZE];
    char words[LIMIT_PROBE_OUTPUT_BYTES + 1] = "";
    char failure[sizeof limit + sizeof words + 32];
    duration_format(probe->interval_ms, limit);
    if (probe->command)
        probe_command_last_words(probe->command, words);
    (void)snprintf(failure, sizeof failure, "no answer within %s%s%s", limit,
                   words[0] != '\0' ? ": " : "", words);
    cancel_try(probe);
    conclude(probe, failure);
}

static void on_interval(uv_timer_t *timer)
{
    struct probe *probe = timer->data;
    if (probe->command)
        probe_command_poll(probe->command); /* The node may have been the slow one. */
    if (probe->trying)
        time_out(probe);
    if (probe->interval_ms != 0)
        begin_try(probe);
}

void probe_start(struct probe *probe, int64_t interval_ms)
{
    cancel_try(probe);
    probe->interval_ms = interval_ms;
    CHECK(uv_timer_start(&probe->timer, on_interval, 0, (uint64_t)interval_ms) == 0);
}

void probe_stop(struct probe *probe)
{
    cancel_try(probe);
    probe->interval_ms = 0;
    uv_timer_stop(&probe->timer);
}

struct probe *probe_new(const struct probe_config *config, struct error *error)
{
    size_t size = strlen(config->target) + 1;
    struct probe *probe = check_alloc(calloc(1, sizeof *probe + size));
    probe->config = *config;
    text_trim(memcpy(probe->target, config->target, size));
    bool ready = false;
    if (probe->target[0] == '\0') {
        error_set(error, ERROR_INVALID, "it is blank; expected a command or a URL");
    } else if (strncasecmp(probe->target, "http://", 7) == 0 ||

               strncasecmp(probe->target, "https://", 8) == 0) {
        ready = http_client_check_url(probe->target, error);
    } else {
        probe->command = probe_command_open(config->warden, probe->target, conclude, probe, error);
        ready = probe->command != NULL;
    }
    if (!ready) {
        free(probe);
        return NULL;
    }
    CHECK(uv_timer_init(config->loop, &probe->timer) == 0);
    probe->timer.data = probe;
    return probe;
}

static void on_closed(uv_handle_t *timer)
{
    free(timer->data);
}

void probe_free(struct probe *probe)
{
    if (!probe)
        return;
    probe_stop(probe);
    if (probe->command)
        probe_command_close(probe->command);
    uv_close((uv_handle_t *)&probe->timer, on_closed);
}
