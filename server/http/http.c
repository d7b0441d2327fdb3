#include "http/http.h"

#include <stdlib.h>
#include <unistd.h>

#include "app/node_client.h"
#include "base/check.h"
#include "http/acceptor.h"
#include "http/access.h"
#include "http/async_request.h"
#include "http/certificate.h"
#include "http/dispatch.h"
#include "http/status_cache.h"
#include "http/tls_handshake.h"
#include "http/turn.h"
#include "log/log.h"
#include "runtime/runtime.h"
#include "settings/token.h"

/* A read takes half of it. The daemon zeroes all of it more than once per request: 64 KiB would
 * cost a third of a status reply. */
static const size_t connection_memory_bytes[DAEMON_KINDS] = {
    [DAEMON_GENERAL] = LIMIT_HEAD_BYTES,
    [DAEMON_UPLOADS] = (size_t)256 * 1024,
};

#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

static bool load_certificate(struct http *http, struct error *error)
{
    const struct settings *settings = http->settings;
    if (!settings->tls_cert)
        return true;
    struct certificate *fresh = certificate_load(settings->tls_cert, settings->tls_key, error);
    if (!fresh)
        return false;
    certificate_release(http->certificate);
    http->certificate = fresh;
    return true;
}

struct http *http_open(const struct settings *settings, struct error *error)
{
    struct http *http = check_alloc(calloc(1, sizeof *http));
    http->settings = settings;
    http->socket.fd = -1;
    CHECK(uv_random(NULL, NULL, &http->instance, sizeof http->instance, 0, NULL) == 0);
    LIST_INIT(&http->connections);
    LIST_INIT(&http->woken);
    TAILQ_INIT(&http->due);
    access_set_tokens(http, &settings->tokens);
    if (!load_certificate(http, error) || !listen_open(&http->socket, settings, error)) {
        http_close(http);
        return NULL;
    }
    http->url = settings->advertise || http->socket.path ? settings->advertise : http->socket.url;
    return http;
}

const char *http_url(const struct http *http)
{
    return http->url;
}

static void reload_tokens(struct http *http)
{
    struct tokens tokens;
    struct error error;
    if (tokens_read_again(&tokens, http->settings, &error) &&
        tokens_check_distinct(&tokens, &error)) {
        access_set_tokens(http, &tokens);
        node_client_set_tokens(http->app->node_client, &tokens);
        log_info("tokens reloaded", LOG_NUMBER("tokens", tokens.admin.count),
                 LOG_NUMBER("read_tokens", tokens.read.count));
    } else {
        log_error("cannot reload the tokens; keeping the old ones", LOG_TEXT("reason", error.text));
    }
    tokens_free(&tokens);
}

bool http_has_files_to_reload(const struct settings *settings)
{
    return settings->listen &&
           (settings->tls_cert || settings->token_file || settings->read_token_file);
}

void http_reload(struct http *http)
{
    const struct settings *settings = http->settings;
    struct error error;
    if (settings->token_file || settings->read_token_file)
        reload_tokens(http);
    if (!load_certificate(http, &error))
        log_error("cannot reload the certificate; keeping the old one",
                  LOG_TEXT("reason", error.text));
    else if (settings->tls_cert)
        log_info("certificate reloaded");
}

static struct MHD_Daemon *start_daemon(struct http *http, size_t memory_bytes, unsigned limit)
{
    /* "Turbo" reads a new connection at once, and closes without a shutdown() that would come
     * before the reset of socket_writer_reset_on_close(). */
    unsigned flags =
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_TURBO | MHD_USE_NO_LISTEN_SOCKET;
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
        {MHD_OPTION_HTTPS_CERT_CALLBACK, 0, __extension__(void *) certificate_none},
        {MHD_OPTION_END, 0, NULL},
    };
    if (http->certificate)
        flags |= MHD_USE_TLS;
    else
        tls[0].option = MHD_OPTION_END;
    // clang-format off
    return MHD_start_daemon(flags, 0, NULL, NULL, dispatch_step, http,
                            MHD_OPTION_CONNECTION_LIMIT, limit,
                            MHD_OPTION_CONNECTION_MEMORY_LIMIT, memory_bytes,
                            MHD_OPTION_NOTIFY_CONNECTION, dispatch_connection, http,
                            MHD_OPTION_URI_LOG_CALLBACK, dispatch_begin, http,
                            MHD_OPTION_UNESCAPE_CALLBACK, dispatch_keep_escapes, http,
                            MHD_OPTION_NOTIFY_COMPLETED, dispatch_end, http,
                            MHD_OPTION_ARRAY, tls,
                            MHD_OPTION_END);
    // clang-format on
}

static void stop_daemons(struct http *http)
{
    for (size_t kind = 0; kind < DAEMON_KINDS; kind++)
        if (http->daemons[kind].mhd)
            MHD_stop_daemon(http->daemons[kind].mhd);
}

bool http_start(struct http *http, struct app *app, struct error *error)
{
    http->app = app;
    unsigned limit = connection_fit_limits(http);
    for (size_t kind = 0; kind < DAEMON_KINDS; kind++) {
        http->daemons[kind].mhd = start_daemon(http, connection_memory_bytes[kind], limit);
        if (!http->daemons[kind].mhd)
            return error_set(error, ERROR_SYSTEM, "cannot start the HTTP server on %s",
                             http->socket.address);
    }
    http->status_cache = status_cache_new();

    uv_loop_t *loop = runtime_loop(app->runtime);
    turn_start(http, loop);
    CHECK(uv_timer_init(loop, &http->sweep) == 0);
    http->sweep.data = http;
    acceptor_start(http, loop, limit);
    http->open_handles = 2 + DAEMON_KINDS + ACCEPTOR_HANDLES;

    if (access_is_restricted(http))
        log_warn("serving only probes and metrics: beyond loopback, set --token or --no-auth",
                 LOG_TEXT("address", http->socket.address));
    log_info("listening", LOG_TEXT("address", http->socket.address),
             LOG_TEXT("url", http_url(http)));
    return true;
}

/* Gives streams the chance to end cleanly, and replies to leave. Whatever still waits is dropped,
 * since the daemon cannot stop while a connection is paused. */
static void end_requests(struct http *http)
{
    struct connection *connection = NULL;
    http->closing = true;
    LIST_FOREACH (connection, &http->connections, link)
        if (connection->request->async && async_ops(connection->request)->run)
            async_schedule(connection->request);
    turn_finish(http);
    LIST_FOREACH (connection, &http->connections, link) {
        tls_handshake_stop_waiting(connection);
        if (connection->request->async)
            async_abort(connection->request);
    }
}

static void on_closed(uv_handle_t *handle)
{
    struct http *http = handle->data;
    if (--http->open_handles == 0)
        free(http);
}

void http_close(struct http *http)
{
    if (!http)
        return;
    listen_unlink(&http->socket);
    if (http->open_handles == 0) {
        stop_daemons(http);
        if (http->socket.fd >= 0)
            close(http->socket.fd);
        certificate_release(http->certificate);
        free(http);
        return;
    }
    acceptor_close(http, on_closed);
    end_requests(http);
    for (size_t kind = 0; kind < DAEMON_KINDS; kind++)
        uv_close((uv_handle_t *)&http->daemons[kind].poll, on_closed);
    stop_daemons(http);
    uv_close((uv_handle_t *)&http->idle, on_closed);
    uv_close((uv_handle_t *)&http->sweep, on_closed);

    status_cache_free(http->status_cache);
    certificate_release(http->certificate);
}
