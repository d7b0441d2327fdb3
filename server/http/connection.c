#include "http/connection.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/check.h"
#include "base/clock.h"
#include "base/limits.h"
#include "http/certificate.h"
#include "log/log.h"

#define SWEEP_MS 500
#define OVER_LIMIT_MS 1000

/* Of the descriptors, HTTP leaves a quarter to the database, the warden and child processes, and
 * keeps an eighth for connections over the limit. */
#define OTHER_SHARE 4
#define OVER_LIMIT_SHARE 8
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
    size_t extra = total / OVER_LIMIT_SHARE;
    size_t room = total - total / OTHER_SHARE - extra;
    http->connection_limit = room < LIMIT_CONNECTIONS ? room : LIMIT_CONNECTIONS;
    http->stream_limit = http->connection_limit * LIMIT_STREAMS / LIMIT_CONNECTIONS;
    if (room < LIMIT_CONNECTIONS)
        log_info("HTTP limits lowered to fit the limit on open files",
                 LOG_NUMBER("open_files", total), LOG_NUMBER("connections", http->connection_limit),
                 LOG_NUMBER("streams", http->stream_limit));
    return (unsigned)(http->connection_limit + extra);
}

void connection_set_timeout(struct connection *connection, int64_t ms)
{
    connection->deadline_ms = clock_now_ms() + (connection->over_limit ? OVER_LIMIT_MS : ms);
}

/* Before a pass of the daemon reads any socket, it goes on with the connections that have a timeout
 * of their own. The timeout serves only to be among them; 0 removes it. */
static void set_daemon_timeout(const struct connection *connection, unsigned seconds)
{
    CHECK(MHD_set_connection_option(connection->mhd, MHD_CONNECTION_OPTION_TIMEOUT, seconds) ==
          MHD_YES);
}

static void remove_from_woken(struct connection *connection)
{
    if (connection->woken)
        LIST_REMOVE(connection, woken_link);
    connection->woken = false;
}

void connection_expect_close(struct connection *connection)
{
    remove_from_woken(connection);
    set_daemon_timeout(connection, 1);
}

void connection_look_for_close(const struct connection *connection)
{
    struct pollfd socket = {.fd = connection->writer.fd, .events = POLLRDHUP};
    if (poll(&socket, 1, 0) > 0)
        (void)shutdown(socket.fd, SHUT_RD); /* raises a new event, and discards nothing */
}

static void on_sweep(uv_timer_t *timer)
{
    struct http *http = timer->data;
    int64_t now_ms = clock_now_ms();
    struct connection *connection = NULL;
    LIST_FOREACH (connection, &http->connections, link) {
        /* The time in a queue is not the client's fault. */
        if (connection->postponed)
            connection->deadline_ms += SWEEP_MS;
        else if (!connection->paused && connection->deadline_ms <= now_ms)
            (void)shutdown(connection->writer.fd, SHUT_RDWR);
    }
    if (LIST_EMPTY(&http->connections))
        uv_timer_stop(timer);
}

static struct daemon *daemon_of(struct http *http, struct MHD_Connection *mhd)
{
    bool is_general = MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_DAEMON)->daemon ==
                      http->daemons[DAEMON_GENERAL].mhd;
    return &http->daemons[is_general ? DAEMON_GENERAL : DAEMON_UPLOADS];
}

struct connection *connection_new(struct http *http, struct MHD_Connection *mhd)
{
    struct connection *connection = check_alloc(calloc(1, sizeof *connection));
    *connection = (struct connection){.http = http, .daemon = daemon_of(http, mhd), .mhd = mhd};
    connection->daemon->connection_count++;
    connection->daemon->arriving -= connection->daemon->arriving > 0;
    connection->writer.fd =
        MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    if (http->certificate) {
        connection->writer.tls =
            MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
        connection->certificate = certificate_present(http->certificate, connection->writer.tls);
    }
    connection->over_limit = http->connection_count >= http->connection_limit;
    http->connection_count += !connection->over_limit;
    connection_set_timeout(connection, LIMIT_REQUEST_MS);
    LIST_INSERT_HEAD(&http->connections, connection, link);
    if (!uv_is_active((uv_handle_t *)&http->sweep))
        uv_timer_start(&http->sweep, on_sweep, SWEEP_MS, SWEEP_MS);
    return connection;
}

void connection_free(struct connection *connection)
{
    struct http *http = connection->http;
    socket_writer_clear(&connection->writer);
    certificate_release(connection->certificate);
    http->connection_count -= !connection->over_limit;
    remove_from_woken(connection);
    connection->daemon->connection_count--;
    LIST_REMOVE(connection, link);
    free(connection);
}

void connection_admit(struct connection *connection)
{
    connection->http->connection_count += connection->over_limit;
    connection->over_limit = false;
}

void connection_pause(struct connection *connection)
{
    if (!connection->paused)
        MHD_suspend_connection(connection->mhd);
    connection->paused = true;
}

void connection_resume(struct connection *connection)
{
    if (!connection->paused)
        return;
    connection->paused = false;
    connection_set_timeout(connection, LIMIT_IDLE_MS);
    connection_wake(connection);
}

/* libmicrohttpd 0.9.75 reads a resumed connection first. If the client has closed its side by then,
 * it drops the request or tuples that it had read before. A timeout has it offer those first. */
void connection_wake(struct connection *connection)
{
    struct http *http = connection->http;
    remove_from_woken(connection);
    LIST_INSERT_HEAD(&http->woken, connection, woken_link);
    connection->woken = true;
    connection->woken_pass = http->pass_count;
    set_daemon_timeout(connection, LIMIT_IDLE_MS / 1000);
    MHD_resume_connection(connection->mhd);
    /* Before 1.0, resuming does not make the daemon's descriptor readable. */
    http->daemon_is_due = true;
    uv_idle_start(&http->idle, http->on_idle);
}

void connection_end_pass(struct http *http)
{
    for (struct connection *each = LIST_FIRST(&http->woken), *next = NULL; each; each = next) {
        next = LIST_NEXT(each, woken_link);
        if (each->woken_pass < http->pass_count) {
            remove_from_woken(each);
            set_daemon_timeout(each, 0);
        }
    }
}
