#include "supervise/once.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/check.h"
#include "base/clock.h"

#define RETRY_MS 200

static void send_query(struct once *once);

static void conclude(struct once *once, bool recorded, const struct error *error)
{
    enum once_question question = once->question;
    once->question = ONCE_NOTHING;
    once->on_answer(once->user, question, recorded, error);
}

static void on_retry(uv_timer_t *timer)
{
    send_query(timer->data);
}

static void on_failure(struct once *once, const struct error *error)
{
    if (error->kind == ERROR_UNAVAILABLE && clock_now_ms() < once->until_ms)
        CHECK(uv_timer_start(&once->retry, on_retry, RETRY_MS, 0) == 0);
    else
        conclude(once, false, error);
}

static void read_reply(struct once *once, const char *text)
{
    cJSON *reply = cJSON_Parse(text);
    const cJSON *recorded = cJSON_GetObjectItemCaseSensitive(reply, "recorded");
    if (cJSON_IsBool(recorded)) {
        conclude(once, cJSON_IsTrue(recorded), NULL);
    } else {
        const char *detail =
            cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(reply, "detail"));
        struct error error;
        error_set(&error, ERROR_REFUSED, "%s", detail ? detail : text);
        conclude(once, false, &error);
    }
    cJSON_Delete(reply);
}

static void on_reply(void *user, const char *reply, const struct error *error)
{
    struct once *once = user;
    once->under_way = false;
    if (once->outdated)
        send_query(once);
    else if (error)
        on_failure(once, error);
    else
        read_reply(once, reply);
}

static void send_query(struct once *once)
{
    if (once->under_way || once->question == ONCE_NOTHING)
        return;
    cJSON *request = check_alloc(cJSON_CreateObject());
    check_alloc(cJSON_AddStringToObject(request, "group", once->group));
    check_alloc(cJSON_AddStringToObject(request, "key", once->key));
    if (once->question == ONCE_RECORD) {
        char epoch[24];
        (void)snprintf(epoch, sizeof epoch, "%" PRId64, once->epoch);
        check_alloc(cJSON_AddRawToObject(request, "epoch", epoch));
    }
    const char *function = once->question == ONCE_RECORD ? "once_record" : "once_check";
    struct error error;
    once->outdated = false;
    once->under_way =
        node_query(runtime_node(once->runtime), function, request, on_reply, once, &error);
    if (!once->under_way)
        on_failure(once, &error);
}

static void on_event(void *user, const struct event *event)
{
    if (event->kind == EVENT_DB_UP)
        send_query(user);
}

void once_start(struct once *once)
{
    CHECK(uv_timer_init(runtime_loop(once->runtime), &once->retry) == 0);
    once->retry.data = once;
    once->listener = (struct listener){.on_event = on_event, .user = once};
    elector_listen(runtime_elector(once->runtime), &once->listener);
}

void once_ask(struct once *once, enum once_question question, int64_t epoch, int64_t until_ms)
{
    once->question = question;
    once->epoch = epoch;
    once->until_ms = until_ms;
    once->outdated = true;
    send_query(once);
}
