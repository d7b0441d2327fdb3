#include "app/admin.h"

#include <poll.h>

#include "base/check.h"
#include "base/clock.h"
#include "store/client.h"

#define CALL_TIMEOUT_MS 15000
#define POLL_MS 500
#define FIRST_PROGRESS_MS 1000
#define PROGRESS_MS 5000

/* A wait rests this many times as long as its last call took. Each look at a drain counts all the
 * node's groups, and each batch that moves would prompt another look. */
#define REST_FACTOR 4

static cJSON *call(struct admin *admin, const struct operation *operation, struct error *error)
{
    struct store_config config = settings_store(admin->settings);
    if (!admin->client && !(admin->client = client_open(&config, error)))
        return NULL;
    cJSON *request = check_alloc(cJSON_Duplicate(operation->request, true));
    int64_t timeout_ms = admin->call_timeout_ms ? admin->call_timeout_ms : CALL_TIMEOUT_MS;
    cJSON *reply = client_call(admin->client, operation->function, request, timeout_ms, error);
    if (!reply && error->kind != ERROR_NOT_FOUND)
        admin_close(admin);
    return reply;
}

cJSON *admin_run(struct admin *admin, struct operation operation, struct error *error)
{
    int64_t progress_at_ms = clock_now_ms() + FIRST_PROGRESS_MS;
    cJSON *result = NULL;
    for (enum operation_step step = OPERATION_NEXT; !result && step != OPERATION_FAILED;) {
        int64_t asked_ms = clock_now_ms();
        cJSON *reply = call(admin, &operation, error);
        int64_t now_ms = clock_now_ms();
        step = operation_step(&operation, reply, error);
        if (step == OPERATION_DONE)
            result = reply;
        else
            cJSON_Delete(reply);
        if (step != OPERATION_WAIT)
            continue;
        if (admin->on_progress && now_ms >= progress_at_ms) {
            admin->on_progress(error->text);
            progress_at_ms = now_ms + PROGRESS_MS;
        }
        poll(NULL, 0, (int)time_min((now_ms - asked_ms) * REST_FACTOR, POLL_MS));
        admin_wait(admin, operation.pause_ms
                              ? time_min(operation.until_ms, now_ms + operation.pause_ms)
                              : operation.until_ms);
    }
    admin->moved = operation.moved;
    operation_free(&operation);
    return result;
}

void admin_wait(struct admin *admin, int64_t until_ms)
{
    int64_t now_ms = clock_now_ms();
    int timeout_ms = clock_timeout_ms(time_min(until_ms, now_ms + POLL_MS), now_ms);
    if (admin->client)
        client_wait(admin->client, timeout_ms);
    else
        poll(NULL, 0, timeout_ms);
}

void admin_close(struct admin *admin)
{
    client_close(admin->client);
    admin->client = NULL;
}
