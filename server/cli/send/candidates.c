#include "cli/send/candidates.h"

#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "log/log.h"

#define POLL_MS 500
#define CALL_TIMEOUT_MS 3000

static void ask(uv_work_t *work)
{
    struct candidates *candidates = work->data;
    candidates->admin.call_timeout_ms = CALL_TIMEOUT_MS;
    candidates->reply =
        admin_run(&candidates->admin, operation_show_group(candidates->recipients->group),
                  &candidates->error);
}

static void list_candidate(struct candidates *candidates, const cJSON *candidate, int64_t now_ms)
{
    const char *url = json_text(candidate, "url", NULL);
    const cJSON *settings = json_member(candidate, "settings");
    const char *timeout = json_text(settings, "consumer_timeout", NULL);
    if (url && timeout && candidates->sets_drop_time)
        (void)duration_parse(timeout, &candidates->recipients->drop_after_ms, NULL);
    if (url) {
        recipients_list(candidates->recipients, url, now_ms);
    } else if (!candidates->told_of_no_url &&
               strcmp(json_text(settings, "journal", "off"), "off") == 0) {
        log_warn("a candidate has no listen address, and is sent nothing",
                 LOG_TEXT("id", json_text(candidate, "id", "")));
        candidates->told_of_no_url = true;
    }
}

static void tell_obstacle(struct candidates *candidates, const struct error *why)
{
    if (strcmp(why->text, candidates->told.text) != 0)
        log_warn("no news of candidates", LOG_TEXT("reason", why->text));
    candidates->told = *why;
    if (LIST_EMPTY(&candidates->recipients->all))
        candidates->recipients->last_failure = *why;
}

static void on_answer(uv_work_t *work, int status)
{
    struct candidates *candidates = work->data;
    struct error *error = &candidates->error;
    int64_t now_ms = clock_now_ms();
    (void)status;
    candidates->is_asking = false;
    candidates->ask_at_ms = now_ms + POLL_MS;
    candidates->has_connected |= candidates->reply || error->kind == ERROR_NOT_FOUND;

    const cJSON *list = json_member(candidates->reply, "candidates");
    if (cJSON_GetArraySize(list) > 0) {
        recipients_unlist_all(candidates->recipients);
        const cJSON *candidate = NULL;
        cJSON_ArrayForEach (candidate, list)
            list_candidate(candidates, candidate, now_ms);
        candidates->told.text[0] = '\0';
    } else if (candidates->reply) {
        error_set(error, ERROR_UNAVAILABLE, "the group has no candidates");
        tell_obstacle(candidates, error);
    } else if (candidates->has_connected || error->kind == ERROR_UNAVAILABLE) {
        tell_obstacle(candidates, error);
    } else {
        candidates->failure = *error;
    }
    cJSON_Delete(candidates->reply);
    candidates->recipients->on_change(candidates->recipients->user);
}

void candidates_step(struct candidates *candidates, uv_loop_t *loop, int64_t now_ms)
{
    if (candidates->is_asking || now_ms < candidates->ask_at_ms)
        return;
    candidates->is_asking = true;
    candidates->work.data = candidates;
    CHECK(uv_queue_work(loop, &candidates->work, ask, on_answer) == 0);
}

void candidates_close(struct candidates *candidates)
{
    admin_close(&candidates->admin);
}
