#include "http/connection.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/check.h"
#include "base/clock.h"
#include "base/limits.h"
#include "http/certificate.h"
#include "http/server.h"
#include "log/log.h"

#define SWEEP_MS 500
#define SURPLUS_MS 1000

/* Of the descriptors, HTTP leaves a quarter to the database, the warden and child processes, and
 * keeps an eighth for surplus connections. */
#define OTHER_SHARE 4
#define SURPLUS_SHARE 8
#define FILES_WANTED ((rlim_t)LIMIT_CONNECTIONS * 2)

unsigned connection_fit_limits(struct http *http)
{
    struct rlimit files;
    CHECK(getrlimit(RLIMIT_NOFILE, &files) == 0);
    if (files.rlim_cur < FILES_WANTED) {
        files.rlim_cur = files.rlim_max < FILES_WANTED ? files.rlim_max : FILES_WANTED;
        (void)setrlimit(RLIMIT_NOFILE, &files);
        CHECK(getrlimit(RLIMIT_NOFILE, &files) == 0);
    }
    size_t total = files.rlim_cur < FILES_WANTED ? files.rlim_cur : FILES_WANTED;
    size_t surplus = total / SURPLUS_SHARE;
    size_t room = total - total / OTHER_SHARE - surplus;
    http->connection_limit = room < LIMIT_CONNECTIONS ? room : LIMIT_CONNECTIONS;
    http->stream_limit = http->connection_limit * LIMIT_STREAMS / LIMIT_CONNECTIONS;
    if (room < LIMIT_CONNECTIONS)
        log_info("HTTP limits lowered to fit the limit on open files",
                 LOG_NUMBER("open_files", total), LOG_NUMBER("connections", http->connection_limit),
                 LOG_NUMBER("streams", http->stream_limit));
    return (unsigned)(http->connection_limit + surplus);
}

void connection_allow(struct connection *connection, int64_t ms)
{
    connection->deadline_ms = clock_now_ms() + (connection->surplus ? SURPLUS_MS : ms);
}

/* Each pass visits the connections that have a timeout of their own, and of the others only the
 * oldest. */
void connection_expect_close(struct connection *connection)
{
    CHECK(MHD_set_connection_option(connection->mhd, MHD_CONNECTION_OPTION_TIMEOUT, 1U) == MHD_YES);
}

static void on_sweep(uv_timer_t *timer)
{
    struct http *http = timer->data;
    int64_t now_ms = clock_now_ms();
    struct connection *connection = NULL;
    LIST_FOREACH (connection, &http->connections, link)
        if (!connection->request.paused && connection->deadline_ms <= now_ms)
            (void)shutdown(connection->wire.fd, SHUT_RDWR);
    if (LIST_EMPTY(&http->connections))
        uv_timer_stop(timer);
}

static struct connection *connection_new(struct http *http, struct MHD_Connection *mhd)
{
    struct connection *connection = check_alloc(calloc(1, sizeof *connection));
    connection->mhd = mhd;
    connection->wire.fd =
        MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    if (http->certificate) {
        connection->wire.tls =
            MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
        connection->certificate = certificate_present(http->certificate, connection->wire.tls);
    }
    connection->request = (struct request){.http = http, .connection = connection};
    connection->surplus = http->connection_count >= http->connection_limit;
    http->connection_count += !connection->surplus;
    connection_allow(connection, LIMIT_REQUEST_MS);
    LIST_INSERT_HEAD(&http->connections, connection, link);
    if (!uv_is_active((uv_handle_t *)&http->sweep))
        uv_timer_start(&http->sweep, on_sweep, SWEEP_MS, SWEEP_MS);
    return connection;
}

static void connection_free(struct http *http, struct connection *connection)
{
    request_reset(&connection->request);
    wire_clear(&connection->wire);
    certificate_release(connection->certificate);
    http->connection_count -= !connection->surplus;
    LIST_REMOVE(connection, link);
    free(connection);
    /* A daemon that was full starts to accept again only when it next runs. */
    http->daemon_is_due = true;
}

void connection_notify(void *server, struct MHD_Connection *mhd, void **context,
                       enum MHD_ConnectionNotificationCode code)
{
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        *context = connection_new(server, mhd);
    else
        connection_free(server, *context);
}

struct connection *connection_of(struct MHD_Connection *mhd)
{
    return MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}
