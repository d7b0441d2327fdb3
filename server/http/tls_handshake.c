#include "http/tls_handshake.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/check.h"
#include "http/turn.h"

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

void tls_handshake_stop_waiting(struct connection *connection)
{
    if (!connection->handshake_poll)
        return;
    uv_close((uv_handle_t *)connection->handshake_poll, free_handle);
    connection->handshake_poll = NULL;
    connection_wake(connection);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    tls_handshake_stop_waiting(poll->data);
}

/* The connection does not count as paused, so its deadline still closes it. */
static void wait_for_client(struct connection *connection)
{
    uv_poll_t *poll = connection->handshake_poll = check_alloc(malloc(sizeof *poll));
    CHECK(uv_poll_init_socket(connection->http->idle.loop, poll, connection->writer.fd) == 0);
    poll->data = connection;
    CHECK(uv_poll_start(poll, UV_READABLE, on_readable) == 0);
    MHD_suspend_connection(connection->mhd);
}

static bool may_read_handshake(struct connection *connection)
{
    if (connection->handshake_poll || connection->postponed)
        return false;
    char byte = 0;
    if (recv(connection->writer.fd, &byte, 1, MSG_PEEK) >= 0 || errno != EAGAIN)
        return turn_take_read(connection, WORK_HANDSHAKE);
    wait_for_client(connection);
    return false;
}

static ssize_t read_socket(gnutls_transport_ptr_t user, void *buffer, size_t size)
{
    struct connection *connection = user;
    if (!connection->in_handshake || may_read_handshake(connection))
        return recv(connection->writer.fd, buffer, size, 0);
    errno = EAGAIN;
    return -1;
}

/* In every version of TLS, "Finished" is the last message that a server reads. */
static int on_finished(gnutls_session_t session, unsigned type, unsigned when, unsigned incoming,
                       const gnutls_datum_t *message)
{
    (void)type, (void)when, (void)message;
    struct connection *connection = gnutls_transport_get_ptr(session);
    if (incoming)
        connection->in_handshake = false;
    return 0;
}

void tls_handshake_begin(struct connection *connection)
{
    gnutls_session_t session = connection->writer.tls;
    gnutls_transport_ptr_t for_reading = NULL;
    gnutls_transport_ptr_t for_writing = NULL;
    gnutls_transport_get_ptr2(session, &for_reading, &for_writing);
    gnutls_transport_set_ptr2(session, connection, for_writing);
    gnutls_transport_set_pull_function(session, read_socket);
    gnutls_handshake_set_hook_function(session, GNUTLS_HANDSHAKE_FINISHED, GNUTLS_HOOK_POST,
                                       on_finished);
    connection->in_handshake = true;
}
