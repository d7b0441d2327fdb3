#include "http/acceptor.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/check.h"

#define ACCEPTS_PER_TURN 64
#define WAIT_MS 10 /* for a newcomer's first bytes, or before accepting again at a limit */
#define PEEK_BYTES 2048
#define LONG_BODY_BYTES 65536
#define UPLOADS_MAX 4 /* bounds the daemon's memory, and the bytes that one pass reads */

/* A connection that no daemon has yet. */
struct newcomer {
    struct http *http;
    int fd;
    struct sockaddr_storage address;
    socklen_t address_size;
    uv_poll_t poll;
};

static void on_acceptable(uv_poll_t *poll, int status, int events);

static bool announces_long_body(const char *head)
{
    static const char length_header[] = "\r\nContent-Length:";
    if (strncmp(head, "POST ", strlen("POST ")) != 0)
        return false;
    const char *length = strcasestr(head, length_header);
    return length ? strtoull(length + strlen(length_header), NULL, 10) >= LONG_BODY_BYTES
                  : strcasestr(head, "\r\nTransfer-Encoding:") != NULL;
}

/* Returns false if the client has sent nothing so far and `may_wait`. */
static bool hand_over(const struct newcomer *newcomer, bool may_wait)
{
    struct http *http = newcomer->http;
    char head[PEEK_BYTES + 1];
    ssize_t size = 0;
    if (!http->certificate && daemon_connections(&http->daemons[DAEMON_UPLOADS]) < UPLOADS_MAX)
        size = recv(newcomer->fd, head, PEEK_BYTES, MSG_PEEK);
    if (size < 0 && errno == EAGAIN && may_wait)
        return false;
    head[size > 0 ? size : 0] = '\0';
    enum daemon_kind kind = announces_long_body(head) ? DAEMON_UPLOADS : DAEMON_GENERAL;
    http->daemons[kind].arriving++;
    /* If this fails, for lack of memory, it closes the socket. */
    (void)MHD_add_connection(http->daemons[kind].mhd, newcomer->fd,
                             (const struct sockaddr *)&newcomer->address, newcomer->address_size);
    http->daemon_is_due = true;
    uv_idle_start(&http->idle, http->on_idle);
    return true;
}

static void free_newcomer(uv_handle_t *poll)
{
    free(poll->data);
}

static void end_wait(struct http *http)
{
    struct newcomer *newcomer = http->acceptor.waiting;
    if (!newcomer)
        return;
    http->acceptor.waiting = NULL;
    uv_close((uv_handle_t *)&newcomer->poll, free_newcomer);
    (void)hand_over(newcomer, false);
}

static void on_first_bytes(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    const struct newcomer *newcomer = poll->data;
    end_wait(newcomer->http);
}

static void on_timer(uv_timer_t *timer)
{
    struct http *http = timer->data;
    end_wait(http);
    CHECK(uv_poll_start(&http->acceptor.poll, UV_READABLE, on_acceptable) == 0);
}

static void begin_wait(const struct newcomer *accepted)
{
    struct acceptor *acceptor = &accepted->http->acceptor;
    struct newcomer *newcomer = acceptor->waiting = check_alloc(malloc(sizeof *newcomer));
    *newcomer = *accepted;
    CHECK(uv_poll_init_socket(acceptor->poll.loop, &newcomer->poll, newcomer->fd) == 0);
    newcomer->poll.data = newcomer;
    CHECK(uv_poll_start(&newcomer->poll, UV_READABLE, on_first_bytes) == 0);
    uv_timer_start(&acceptor->timer, on_timer, WAIT_MS, 0);
}

/* Returns 0 or an errno. Only the latest connection waits, so all reach the daemons, whose limits
 * and deadlines then apply, soon and in their order. */
static int accept_one(struct http *http)
{
    size_t count = http->acceptor.waiting != NULL;
    for (size_t kind = 0; kind < DAEMON_KINDS; kind++)
        count += daemon_connections(&http->daemons[kind]);
    if (count >= http->acceptor.limit)
        return EMFILE;
    struct newcomer newcomer = {.http = http, .address_size = sizeof newcomer.address};
    newcomer.fd = accept4(http->socket.fd, (struct sockaddr *)&newcomer.address,
                          &newcomer.address_size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (newcomer.fd < 0)
        return errno == ECONNABORTED ? 0 : errno;
    end_wait(http);
    if (!hand_over(&newcomer, true))
        begin_wait(&newcomer);
    return 0;
}

static void on_acceptable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct http *http = poll->data;
    int problem = 0;
    for (int i = 0; i < ACCEPTS_PER_TURN && problem == 0; i++)
        problem = accept_one(http);
    /* The socket stays readable, so without a pause the loop would spin. */
    if (problem != 0 && problem != EAGAIN) {
        uv_poll_stop(poll);
        uv_timer_start(&http->acceptor.timer, on_timer, WAIT_MS, 0);
    }
}

void acceptor_start(struct http *http, uv_loop_t *loop, size_t limit)
{
    struct acceptor *acceptor = &http->acceptor;
    acceptor->limit = limit;
    CHECK(uv_poll_init_socket(loop, &acceptor->poll, http->socket.fd) == 0);
    CHECK(uv_timer_init(loop, &acceptor->timer) == 0);
    acceptor->poll.data = http;
    acceptor->timer.data = http;
    CHECK(uv_poll_start(&acceptor->poll, UV_READABLE, on_acceptable) == 0);
}

void acceptor_close(struct http *http, uv_close_cb on_closed)
{
    end_wait(http);
    uv_close((uv_handle_t *)&http->acceptor.poll, on_closed);
    uv_close((uv_handle_t *)&http->acceptor.timer, on_closed);
    close(http->socket.fd);
}
