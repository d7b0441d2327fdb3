/* Writes straight to a connection's socket, or to its TLS session, while libmicrohttpd is not
 * writing. Streams do this to send the log's own bytes with one system call, and to decide before
 * every write whether the lease still allows it. It is also the only way to answer an upload that
 * has not ended. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/uio.h>

#include <gnutls/gnutls.h>

struct wire {
    int fd;
    gnutls_session_t tls; /* or NULL */
    char *unsent;         /* what the socket would not take, or NULL */
    size_t unsent_size;
    bool blocked; /* call wire_flush() when the socket is writable */
    bool broken;  /* the peer is gone */
};

/* Sends what the socket takes, and keeps a copy of the rest. The wire must not be blocked. */
void wire_send(struct wire *wire, struct iovec *parts, size_t count);

void wire_flush(struct wire *wire);

/* What the kernel has taken and not sent yet. */
size_t wire_queued_bytes(const struct wire *wire);

/* Drops what is unsent. */
void wire_clear(struct wire *wire);

/* Has the kernel send at once, queue little, and find out by itself when the peer's host is gone.
 */
void wire_tune_for_stream(const struct wire *wire);

/* Makes the coming close a reset, which no client can take for the end of a body. */
void wire_reset_on_close(const struct wire *wire);
