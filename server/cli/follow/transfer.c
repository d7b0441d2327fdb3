#include "cli/follow/transfer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "log/log.h"

#define RECEIVE_BYTES 262144L
#define KEEPALIVES_PER_LEASE 5
#define KEEPALIVE_MAX_MS 5000
#define POLL_MS 100
#define PATIENCE_MS 5000 /* beyond the longest silence that a healthy leader keeps */

static size_t on_body(char *bytes, size_t unit, size_t count, void *user)
{
    struct transfer *transfer = user;
    size_t size = unit * count;
    transfer->heard_ms = clock_now_ms();
    curl_easy_getinfo(transfer->api->curl, CURLINFO_RESPONSE_CODE, &transfer->status);
    if (transfer->status == 200 && transfer->warning) {
        log_warn(transfer->warning, LOG_TEXT("group", transfer->printer->group));
        transfer->warning = NULL;
    }
    if (transfer->status == 200)
        return printer_add(transfer->printer, bytes, size) ? size : 0;
    if (size >= sizeof transfer->body - transfer->body_size)
        return 0;
    memcpy(transfer->body + transfer->body_size, bytes, size);
    transfer->body_size += size;
    return size;
}

static int64_t keepalive_ms(const struct leader *leader)
{
    int64_t lease_ms = time_max(leader->lease_ms, LIMIT_LEASE_MIN_MS);
    return time_min(lease_ms / KEEPALIVES_PER_LEASE, KEEPALIVE_MAX_MS);
}

static void set_request(struct transfer *transfer)
{
    CURL *curl = transfer->api->curl;
    const struct key *last = &transfer->printer->last;
    char text[LIMIT_KEY_BYTES + 1];
    char *after = check_alloc(curl_easy_escape(curl, text, (int)key_to_text(last, text)));
    char rest[3 * LIMIT_KEY_BYTES + 64];
    const char *start = transfer->from ? "&from=" : "";
    const char *value = transfer->from ? transfer->from : "";
    snprintf(rest, sizeof rest, "/tuples?keepalive=%" PRId64 "ms%s%s",
             keepalive_ms(transfer->leader),
             last->type == KEY_NONE ? start : "&after=", last->type == KEY_NONE ? value : after);
    curl_free(after);

    char *url = api_client_url(transfer->leader->url, "/groups/", transfer->printer->group, rest);
    api_client_renew_token(transfer->api);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    free(url);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, RECEIVE_BYTES);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, 0L);
}

/* A frozen leader closes nothing, so silence is the only sign. The database is asked only then. */
static bool is_replaced(const struct transfer *transfer)
{
    struct leader present;
    struct error ignored;
    return finder_ask(transfer->finder, &present, &ignored) == FINDER_FOUND &&
           present.epoch != transfer->leader->epoch;
}

static bool pump(struct transfer *transfer, CURLM *multi, struct error *error)
{
    const struct leader *leader = transfer->leader;
    int64_t asked_ms = TIME_LONG_AGO;
    for (int running = 1; !printer_is_done(0); curl_multi_poll(multi, NULL, 0, POLL_MS, NULL)) {
        curl_multi_perform(multi, &running);
        /* Before printing, since time spent on a slow reader is not the leader's silence. */
        int64_t now_ms = clock_now_ms();
        int64_t silent_ms = now_ms - transfer->heard_ms;
        if (!printer_flush(transfer->printer, leader->key, error))
            return false;
        transfer->heard_ms += clock_now_ms() - now_ms;
        if (!running) {
            int left = 0;
            const CURLMsg *message = curl_multi_info_read(multi, &left);
            return !message || message->data.result == CURLE_OK ||
                   api_client_transfer_error(transfer->api, message->data.result, error);
        }
        if (silent_ms > leader->lease_ms + leader->period_ms + PATIENCE_MS)
            return error_set(error, ERROR_UNAVAILABLE, "%s has gone silent", leader->url);
        if (silent_ms > 2 * keepalive_ms(leader) && now_ms - asked_ms >= keepalive_ms(leader) / 2) {
            if (is_replaced(transfer))
                break;
            asked_ms = clock_now_ms();
        }
    }
    return true;
}

bool transfer_run(struct transfer *transfer, struct error *error)
{
    CURL *curl = transfer->api->curl;
    CURLM *multi = check_alloc(curl_multi_init());
    set_request(transfer);
    transfer->heard_ms = clock_now_ms();
    curl_multi_add_handle(multi, curl);
    bool done = pump(transfer, multi, error);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &transfer->status);
    curl_multi_remove_handle(multi, curl);
    curl_multi_cleanup(multi);
    printer_discard(transfer->printer);
    return done;
}
