#include "app/witness_calls.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "app/ride_report.h"
#include "base/check.h"
#include "base/clock.h"
#include "client/node_api.h"
#include "json/json.h"

#define REPLY_BYTES 512
#define STATUS_OK 200

/* A trouble is what the operator is told; the first three verdicts are an everyday matter. */
static const struct {
    const char *name;
    const char *trouble;
} verdicts[] = {
    [VERDICT_CONFIRMED] = {"confirmed", NULL},
    [VERDICT_HAS_DATABASE] = {"has_database", NULL},
    [VERDICT_UNKNOWN_ASKER] = {"unknown_asker", NULL},
    [VERDICT_LAPSED] = {"lapsed", "its own lease has lapsed, or it is stopping"},
    [VERDICT_OTHER_SESSION] = {"other_session", "another node or session answers at its URL"},
};

struct witness_call {
    struct witness_calls *calls;
    struct http_call *http;
    struct ask ask;
    bool own_connection;
    char id[LIMIT_NAME_BYTES + 1];
    char url[LIMIT_URL_BYTES + 1];
    char reply[REPLY_BYTES + 1];
    size_t reply_size;
    LIST_ENTRY(witness_call) link;
};

struct witness_calls {
    struct runtime *runtime;
    struct elector *elector;
    struct node_client *client;
    LIST_HEAD(, witness_call) pending;
    struct ride_report report;
    uv_timer_t timer;
    uv_prepare_t prepare;
    int open_handles;
};

cJSON *witness_reply(const struct ask *ask, enum verdict verdict)
{
    cJSON *json = json_object();
    json_add_integer(json, "witness", ask->witness);
    json_add_text(json, "verdict", verdicts[verdict].name);
    return json;
}

/* Whatever else answers at a witness's address must not pass for it, so the reply has to name the
 * session. */
static bool read_verdict(const struct witness_call *call, enum verdict *verdict,
                         struct error *error)
{
    cJSON *json = cJSON_Parse(call->reply);
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(verdicts) && !found; i++) {
        *verdict = (enum verdict)i;
        found = json_integer(json, "witness") == call->ask.witness &&
                strcmp(json_text(json, "verdict", ""), verdicts[i].name) == 0;
    }
    cJSON_Delete(json);
    return found || error_set(error, ERROR_INVALID, "what answers at its URL is not that node");
}

static bool on_data(void *user, const char *bytes, size_t size)
{
    struct witness_call *call = user;
    size_t room = REPLY_BYTES - call->reply_size;
    size = size < room ? size : room;
    memcpy(call->reply + call->reply_size, bytes, size);
    call->reply_size += size;
    return true;
}

static void on_done(void *user, int status, const struct error *failure)
{
    struct witness_call *call = user;
    struct error trouble = {.kind = ERROR_NONE};
    enum verdict verdict = VERDICT_OTHER_SESSION;
    if (failure) {
        trouble = *failure;
    } else if (status != STATUS_OK) {
        node_api_reply_error(status, call->reply, &trouble);
    } else if (read_verdict(call, &verdict, &trouble)) {
        elector_on_verdict(call->calls->elector, &call->ask, verdict, clock_now_ms());
        if (verdicts[verdict].trouble)
            error_set(&trouble, ERROR_CONFLICT, "%s", verdicts[verdict].trouble);
    }
    ride_report_answer(&call->calls->report,
                       &(struct witness){call->ask.witness, call->id, call->url}, &trouble);
    LIST_REMOVE(call, link);
    free(call);
}

/* One connection to each witness stays open. A request that finds it in use makes its own. */
static bool is_connection_in_use(const struct witness_calls *calls, int64_t witness)
{
    const struct witness_call *call = NULL;
    LIST_FOREACH (call, &calls->pending, link)
        if (call->ask.witness == witness && !call->own_connection)
            return true;
    return false;
}

static void send_ask(struct witness_calls *calls, const struct ask *ask, const struct witness *to)
{
    struct witness_call *call = check_alloc(malloc(sizeof *call));
    *call = (struct witness_call){
        .calls = calls, .ask = *ask, .own_connection = is_connection_in_use(calls, ask->witness)};
    (void)snprintf(call->id, sizeof call->id, "%s", to->id);
    (void)snprintf(call->url, sizeof call->url, "%s", to->url);
    char target[sizeof "/confirmations?asker=&witness=" + 2 * sizeof "9223372036854775807"];
    (void)snprintf(target, sizeof target, "/confirmations?asker=%" PRId64 "&witness=%" PRId64,
                   ask->asker, ask->witness);
    char *url = node_api_url(to->url, target, "", "");
    /* A later answer could not keep a leader, and this bounds the calls that are under way. */
    int64_t timeout_ms = elector_lease_ms(calls->elector) / 2;
    call->http = node_client_call(calls->client, TOKEN_TO_WRITE,
                                  (struct http_call_config){.url = url,
                                                            .body = "",
                                                            .timeout_ms = timeout_ms,
                                                            .own_connection = call->own_connection,
                                                            .on_data = on_data,
                                                            .on_done = on_done,
                                                            .user = call});
    free(url);
    LIST_INSERT_HEAD(&calls->pending, call, link);
}

static void on_timer(uv_timer_t *timer)
{
    struct witness_calls *calls = timer->data;
    struct ask ask;
    struct witness to;
    while (elector_next_ask(calls->elector, clock_now_ms(), &ask, &to))
        send_ask(calls, &ask, &to);
}

/* Runs before each wait, since any reply or verdict may have changed what is due. */
static void on_prepare(uv_prepare_t *prepare)
{
    struct witness_calls *calls = prepare->data;
    ride_report_changes(&calls->report, calls->runtime);
    uv_update_time(prepare->loop);
    int wait_ms = clock_timeout_ms(elector_ask_at_ms(calls->elector), clock_now_ms());
    CHECK(uv_timer_start(&calls->timer, on_timer, (uint64_t)wait_ms, 0) == 0);
}

struct witness_calls *witness_calls_new(struct runtime *runtime, struct node_client *client)
{
    uv_loop_t *loop = runtime_loop(runtime);
    struct witness_calls *calls = check_alloc(calloc(1, sizeof *calls));
    calls->runtime = runtime;
    calls->elector = runtime_elector(runtime);
    calls->client = client;
    LIST_INIT(&calls->pending);
    CHECK(uv_timer_init(loop, &calls->timer) == 0);
    CHECK(uv_prepare_init(loop, &calls->prepare) == 0);
    calls->timer.data = calls->prepare.data = calls;
    calls->open_handles = 2;
    CHECK(uv_prepare_start(&calls->prepare, on_prepare) == 0);
    return calls;
}

static void on_closed(uv_handle_t *handle)
{
    struct witness_calls *calls = handle->data;
    if (--calls->open_handles == 0)
        free(calls);
}

void witness_calls_free(struct witness_calls *calls)
{
    if (!calls)
        return;
    for (struct witness_call *call = LIST_FIRST(&calls->pending), *next = NULL; call; call = next) {
        next = LIST_NEXT(call, link);
        http_call_cancel(call->http);
        free(call);
    }
    uv_close((uv_handle_t *)&calls->timer, on_closed);
    uv_close((uv_handle_t *)&calls->prepare, on_closed);
}
