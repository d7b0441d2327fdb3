/* Writes straight to a connection's socket, or to its TLS session, while libmicrohttpd is not
 * writing. Streams do this to send the log's own bytes with one system call, and to decide before
 * every write whether the lease still allows it. It is also the only way to answer an upload that
 * has not ended. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/uio.h>

#include <gnutls/gnutls.h>

struct socket_writer {
    int fd;
    gnutls_session_t tls; /* or NULL */
    char *unsent;         /* what the socket would not take, or NULL */
    size_t unsent_size;
    bool blocked; /* call socket_writer_flush() when the socket is writable */
    bool tuned;   /* for a stream */
    bool broken;  /* the peer is gone */
};

/* Sends what the socket takes, and keeps a copy of the rest. The writer must not be blocked. */
void socket_writer_send(struct socket_writer *writer, struct iovec *parts, size_t count);

void socket_writer_flush(struct socket_writer *writer);

/* What the kernel has taken and not sent yet. */
size_t socket_writer_queued_bytes(const struct socket_writer *writer);

/* Drops what is unsent. */
void socket_writer_clear(struct socket_writer *writer);

/* Has the kernel send at once, queue little, and find out by itself when the peer's host is gone.
 */
void socket_writer_tune_for_stream(struct socket_writer *writer);

/* Makes the coming close a reset, which no client can take for the end of a body. */
void socket_writer_reset_on_close(const struct socket_writer *writer);
