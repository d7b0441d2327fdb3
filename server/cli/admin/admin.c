#include "cli/admin/admin.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/admin/output.h"
#include "store/client.h"

#define CALL_TIMEOUT_MS 15000
#define POLL_MS 500

cJSON *admin_call(struct admin *admin, const char *function, cJSON *request, struct error *error)
{
    if (admin->client == NULL) {
        struct store_config config = settings_store(admin->settings);
        admin->client = client_open(&config, error);
    }
    if (admin->client == NULL) {
        cJSON_Delete(request);
        return NULL;
    }
    cJSON *reply = client_call(admin->client, function, request, CALL_TIMEOUT_MS, error);
    if (reply == NULL && error->kind == ERROR_UNAVAILABLE)
        admin_close(admin);
    const char *refusal = field_text(reply, "error", NULL);
    if (refusal == NULL)
        return reply;
    error_set(error, strcmp(refusal, "not_found") == 0 ? ERROR_NOT_FOUND : ERROR_CONFLICT, "%s",
              field_text(reply, "detail", refusal));
    cJSON_Delete(reply);
    return NULL;
}

void admin_close(struct admin *admin)
{
    if (admin->client != NULL)
        client_close(admin->client);
    admin->client = NULL;
}

cJSON *admin_request(const char *field, const char *text)
{
    cJSON *request = check_alloc(cJSON_CreateObject());
    check_alloc(cJSON_AddStringToObject(request, field, text));
    return request;
}

void admin_wait(struct admin *admin, int64_t until_ms)
{
    int64_t now_ms = clock_now_ms();
    int timeout_ms = clock_timeout_ms(time_min(until_ms, now_ms + POLL_MS), now_ms);
    if (admin->client != NULL)
        client_wait(admin->client, -1, timeout_ms);
    else
        (void)poll(NULL, 0, timeout_ms);
}

bool admin_progress_is_due(struct admin *admin)
{
    int64_t now_ms = clock_now_ms();
    if (admin->progress_at_ms == 0)
        admin->progress_at_ms = now_ms + 1000;
    if (now_ms < admin->progress_at_ms)
        return false;
    admin->progress_at_ms = now_ms + 5000;
    return true;
}

void admin_note(const char *format, ...)
{
    char text[ERROR_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_make_printable(text);
    (void)fflush(stdout);
    log_plain("pgbaton", text);
}
