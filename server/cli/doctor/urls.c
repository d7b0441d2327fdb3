#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "cli/doctor/doctor.h"
#include "client/http_client.h"
#include "client/node_api.h"
#include "settings/token.h"

#define TIMEOUT_MS 3000

struct url_check {
    const cJSON *node;
    size_t *pending;
    int status;
    struct error error; /* ERROR_NONE if a whole reply came */
    char reply[2048];
    size_t reply_size;
};

static bool on_data(void *user, const char *bytes, size_t size)
{
    struct url_check *check = user;
    size_t room = sizeof check->reply - 1 - check->reply_size;
    size = size < room ? size : room;
    memcpy(check->reply + check->reply_size, bytes, size);
    check->reply_size += size;
    return true;
}

static void on_done(void *user, int status, const struct error *error)
{
    struct url_check *check = user;
    check->status = status;
    if (error)
        check->error = *error;
    --*check->pending;
}

/* NULL if all is well; else what to do about `check->error`, which it sets. */
static const char *judge(struct url_check *check, bool has_token)
{
    static const char *const reach = "set its `listen` and `advertise` to an address at which the "
                                     "other nodes reach it, and it alone";
    if (check->error.kind != ERROR_NONE)
        return check->error.kind == ERROR_REFUSED
                   ? "set `tls-ca`, and give it a certificate for the name that it advertises"
                   : reach;
    if (check->status == 401 && !has_token)
        return NULL;
    if (check->status != 200) {
        node_api_reply_error(check->status, check->reply, &check->error);
        return check->error.kind == ERROR_REFUSED ? "give all nodes the same tokens" : reach;
    }
    cJSON *reply = cJSON_Parse(check->reply);
    const char *id = json_text(reply, "id", "something other than a node");
    bool is_itself = strcmp(id, json_text(check->node, "id", "")) == 0;
    error_set(&check->error, ERROR_CONFLICT, "%s answers there", id);
    cJSON_Delete(reply);
    return is_itself ? NULL : reach;
}

/* All at once, so that silent nodes cost one timeout together. */
static void call_all(struct url_check *checks, size_t count, const char *ca_file,
                     const char *authorization)
{
    uv_loop_t loop;
    CHECK(uv_loop_init(&loop) == 0);
    struct http_client *client = http_client_new(&loop, ca_file);
    size_t pending = count;
    for (size_t i = 0; i < count; i++) {
        checks[i].pending = &pending;
        char *url = node_api_url(json_text(checks[i].node, "url", ""), "/node", "", "");
        struct http_call_config config = {.url = url,
                                          .headers = (const char *[]){authorization, NULL},
                                          .timeout_ms = TIMEOUT_MS,
                                          .on_data = on_data,
                                          .on_done = on_done,
                                          .user = &checks[i]};
        (void)http_call_start(client, &config);
        free(url);
    }
    while (pending > 0)
        uv_run(&loop, UV_RUN_ONCE);
    http_client_free(client);
    uv_run(&loop, UV_RUN_DEFAULT);
    CHECK(uv_loop_close(&loop) == 0);
}

void doctor_check_urls(struct findings *findings, const struct settings *settings,
                       const cJSON *nodes)
{
    struct url_check *checks =
        check_alloc(calloc((size_t)cJSON_GetArraySize(nodes) + 1, sizeof *checks));
    size_t count = 0;
    const cJSON *node = NULL;
    cJSON_ArrayForEach (node, nodes)
        if (json_text(node, "url", NULL))
            checks[count++].node = node;
    char *authorization = node_api_authorization(token_to_send(settings, TOKEN_TO_READ));
    call_all(checks, count, settings->tls_ca, authorization);

    bool all_answer = count > 0;
    for (size_t i = 0; i < count; i++) {
        const char *advice = judge(&checks[i], authorization != NULL);
        if (advice)
            findings_add(findings, "urls", FINDING_WARNING, advice, "node %s at %s: %s",
                         json_text(checks[i].node, "id", ""), json_text(checks[i].node, "url", ""),
                         checks[i].error.text);
        all_answer &= !advice;
    }
    if (all_answer)
        findings_add(findings, "urls", FINDING_OK, NULL, "every advertised URL answers");
    free(authorization);
    free(checks);
}
