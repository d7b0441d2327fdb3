#include "client/http_client.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "base/check.h"
#include "client/curl_loop.h"

struct http_call {
    struct http_client *client;
    struct http_call_config config; /* for the callbacks; its texts are the caller's */
    CURL *easy;
    struct curl_slist *headers;
    bool added; /* to the multi handle */
    bool cancelled;
    bool changed;
    TAILQ_ENTRY(http_call) link;
    TAILQ_ENTRY(http_call) changed_link;
    char reason[CURL_ERROR_SIZE];
};

struct http_client {
    struct curl_loop loop; /* first, so that a pointer to it is one to the client */
    const char *ca_file;
    TAILQ_HEAD(, http_call) calls;

    /* libcurl may not be called from its own callbacks, so changes wait for this timer. */
    TAILQ_HEAD(, http_call) changed;
    uv_timer_t change_timer;
    int closed_timers;
};

static void free_call(struct http_call *call)
{
    struct http_client *client = call->client;
    call->cancelled = true;
    if (call->added)
        (void)curl_multi_remove_handle(client->loop.multi, call->easy);
    if (call->changed)
        TAILQ_REMOVE(&client->changed, call, changed_link);
    TAILQ_REMOVE(&client->calls, call, link);
    curl_easy_cleanup(call->easy);
    curl_slist_free_all(call->headers);
    free(call);
}

static enum error_kind kind_of(CURLcode code)
{
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
        return ERROR_REFUSED;
    if (code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL)
        return ERROR_INVALID;
    return code == CURLE_OPERATION_TIMEDOUT ? ERROR_TIMEOUT : ERROR_UNAVAILABLE;
}

static void finish(struct http_call *call, CURLcode code)
{
    struct error error;
    error_set(&error, kind_of(code), "%s",
              call->reason[0] != '\0' ? call->reason : curl_easy_strerror(code));
    struct http_call_config config = call->config;
    int status = http_call_status(call);
    bool wanted = !call->cancelled;
    free_call(call);
    if (wanted)
        config.on_done(config.user, status, code == CURLE_OK ? NULL : &error);
}

static void finish_ended_calls(struct curl_loop *loop)
{
    int left = 0;
    for (const CURLMsg *ended = NULL; (ended = curl_multi_info_read(loop->multi, &left));) {
        char *call = NULL;
        curl_easy_getinfo(ended->easy_handle, CURLINFO_PRIVATE, &call);
        finish((void *)call, ended->data.result);
    }
}

static void apply_change(struct http_call *call)
{
    CURLcode code = CURLE_OK;
    if (call->cancelled)
        code = CURLE_ABORTED_BY_CALLBACK;
    else if (call->added)
        code = curl_easy_pause(call->easy, CURLPAUSE_CONT);
    else if (curl_multi_add_handle(call->client->loop.multi, call->easy) == CURLM_OK)
        call->added = true;
    else
        code = CURLE_OUT_OF_MEMORY;
    if (code != CURLE_OK)
        finish(call, code);
}

static void apply_changes(uv_timer_t *timer)
{
    struct http_client *client = timer->data;
    for (struct http_call *call = NULL; (call = TAILQ_FIRST(&client->changed));) {
        TAILQ_REMOVE(&client->changed, call, changed_link); // NOLINT(clang-analyzer-unix.Malloc)
        call->changed = false;
        apply_change(call);
    }
}

static void note_change(struct http_call *call)
{
    if (!call->changed)
        TAILQ_INSERT_TAIL(&call->client->changed, call, changed_link);
    call->changed = true;
    CHECK(uv_timer_start(&call->client->change_timer, apply_changes, 0, 0) == 0);
}

static size_t on_header(char *line, size_t unit, size_t size, void *user)
{
    (void)unit;
    const struct http_call *call = user;
    if (!call->cancelled && call->config.on_header)
        call->config.on_header(call->config.user, line, size);
    return call->cancelled ? 0 : size;
}

static size_t on_data(char *bytes, size_t unit, size_t size, void *user)
{
    (void)unit;
    const struct http_call *call = user;
    bool taken = call->cancelled || !call->config.on_data ||
                 call->config.on_data(call->config.user, bytes, size);
    if (call->cancelled)
        return 0;
    return taken ? size : CURL_WRITEFUNC_PAUSE;
}

static void set_transport(CURL *easy, const char *ca_file, const struct http_call_config *config)
{
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    /* Otherwise, to end a call is to wait for the thread that is resolving its name. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#else
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
    if (ca_file) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, ca_file);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    if (config->own_connection) {
        curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, 1L);
        curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, 1L);
        curl_easy_setopt(easy, CURLOPT_DNS_CACHE_TIMEOUT, 0L);
    }
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)config->timeout_ms);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)config->connect_timeout_ms);
}

static void set_request(struct http_call *call, const struct http_call_config *config)
{
    CURL *easy = call->easy;
    curl_easy_setopt(easy, CURLOPT_URL, config->url);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, config->method);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "pgbaton/" PGBATON_BUILD_VERSION);
    for (const char *const *header = config->headers; header && *header; header++)
        call->headers = check_alloc(curl_slist_append(call->headers, *header));
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, call->headers);
    if (config->body) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)config->body_size);
        CHECK(curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, config->body) == CURLE_OK);
    }
}

struct http_call *http_call_start(struct http_client *client, const struct http_call_config *config)
{
    CURL *easy = check_alloc(curl_easy_init());
    struct http_call *call = check_alloc(malloc(sizeof *call));
    *call = (struct http_call){.client = client, .config = *config, .easy = easy};
    set_transport(easy, client->ca_file, config);
    set_request(call, config);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, call);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, call->reason);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, call);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, call);
    TAILQ_INSERT_TAIL(&client->calls, call, link);
    note_change(call);
    return call;
}

int http_call_status(const struct http_call *call)
{
    long status = 0;
    curl_easy_getinfo(call->easy, CURLINFO_RESPONSE_CODE, &status);
    return (int)status;
}

bool http_call_is_connected(const struct http_call *call)
{
    long sent_bytes = 0;
    curl_easy_getinfo(call->easy, CURLINFO_REQUEST_SIZE, &sent_bytes);
    return sent_bytes > 0;
}

void http_call_resume(struct http_call *call)
{
    note_change(call);
}

void http_call_cancel(struct http_call *call)
{
    if (!call)
        return;
    call->cancelled = true;
    note_change(call);
}

bool http_client_check_url(const char *url, struct error *error)
{
    CURLU *parsed = check_alloc(curl_url());
    CURLUcode code = curl_url_set(parsed, CURLUPART_URL, url, 0);
    curl_url_cleanup(parsed);
    return code == CURLUE_OK ||
           error_set(error, ERROR_INVALID, "expected a URL such as http://localhost:8080/health");
}

struct http_client *http_client_new(uv_loop_t *loop, const char *ca_file)
{
    struct http_client *client = check_alloc(malloc(sizeof *client));
    *client = (struct http_client){.loop.after_action = finish_ended_calls, .ca_file = ca_file};
    TAILQ_INIT(&client->calls);
    TAILQ_INIT(&client->changed);
    curl_loop_open(&client->loop, loop);
    CHECK(uv_timer_init(loop, &client->change_timer) == 0);
    client->change_timer.data = client;
    return client;
}

static void on_timer_closed(uv_handle_t *timer)
{
    struct http_client *client = timer->data;
    if (++client->closed_timers == 2)
        free(client);
}

void http_client_free(struct http_client *client)
{
    if (!client)
        return;
    for (struct http_call *call = TAILQ_FIRST(&client->calls), *next = NULL; call; call = next) {
        next = TAILQ_NEXT(call, link);
        free_call(call);
    }
    (void)curl_multi_cleanup(client->loop.multi);
    uv_close((uv_handle_t *)&client->loop.timer, on_timer_closed);
    uv_close((uv_handle_t *)&client->change_timer, on_timer_closed);
}
