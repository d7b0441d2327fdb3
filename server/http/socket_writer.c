#include "http/socket_writer.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/check.h"

/* A full queue must drain by a third before the socket counts as writable again, so behind a long
 * one a slow consumer would seem to take nothing. */
#define KERNEL_UNSENT_BYTES (256 * 1024)

#define PROBE_AFTER_S 30
#define PROBE_EVERY_S 10
#define PROBE_COUNT 3

static void flush_tls(struct socket_writer *writer)
{
    int status = gnutls_record_uncork(writer->tls, 0);
    writer->blocked = status == GNUTLS_E_AGAIN || status == GNUTLS_E_INTERRUPTED;
    writer->broken |= status < 0 && !writer->blocked;
}

static void send_tls(struct socket_writer *writer, const struct iovec *parts, size_t count)
{
    gnutls_record_cork(writer->tls);
    for (size_t i = 0; i < count; i++)
        writer->broken |= gnutls_record_send(writer->tls, parts[i].iov_base, parts[i].iov_len) < 0;
    flush_tls(writer);
}

static void keep_unsent(struct socket_writer *writer, const struct iovec *parts, size_t count,
                        size_t sent)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += parts[i].iov_len;
    if (sent >= total)
        return;
    writer->unsent = check_alloc(malloc(total - sent));
    writer->blocked = true;
    for (size_t i = 0; i < count; i++) {
        size_t skip = sent < parts[i].iov_len ? sent : parts[i].iov_len;
        size_t size = parts[i].iov_len - skip;
        memcpy(writer->unsent + writer->unsent_size, (const char *)parts[i].iov_base + skip, size);
        writer->unsent_size += size;
        sent -= skip;
    }
}

void socket_writer_send(struct socket_writer *writer, struct iovec *parts, size_t count)
{
    CHECK(!writer->blocked);
    if (writer->tls) {
        send_tls(writer, parts, count);
        return;
    }
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = count};
    ssize_t sent = sendmsg(writer->fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && errno != EAGAIN)
        writer->broken = true;
    else
        keep_unsent(writer, parts, count, sent < 0 ? 0 : (size_t)sent);
}

void socket_writer_flush(struct socket_writer *writer)
{
    if (!writer->blocked)
        return;
    if (writer->tls) {
        flush_tls(writer);
        return;
    }
    struct iovec rest = {writer->unsent, writer->unsent_size};
    writer->unsent = NULL;
    socket_writer_clear(writer);
    socket_writer_send(writer, &rest, 1);
    free(rest.iov_base);
}

size_t socket_writer_queued_bytes(const struct socket_writer *writer)
{
    int queued = 0;
    return ioctl(writer->fd, SIOCOUTQNSD, &queued) == 0 ? (size_t)queued : 0;
}

void socket_writer_clear(struct socket_writer *writer)
{
    free(writer->unsent);
    writer->unsent = NULL;
    writer->unsent_size = 0;
    writer->blocked = false;
}

/* These can fail only on a socket that is already dead, which the next read or write reports. */
static void set_option(const struct socket_writer *writer, int level, int name, int value)
{
    (void)setsockopt(writer->fd, level, name, &value, sizeof value);
}

void socket_writer_tune_for_stream(struct socket_writer *writer)
{
    if (writer->tuned)
        return;
    writer->tuned = true;
    set_option(writer, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(writer, IPPROTO_TCP, TCP_NOTSENT_LOWAT, KERNEL_UNSENT_BYTES);
    set_option(writer, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(writer, IPPROTO_TCP, TCP_KEEPIDLE, PROBE_AFTER_S);
    set_option(writer, IPPROTO_TCP, TCP_KEEPINTVL, PROBE_EVERY_S);
    set_option(writer, IPPROTO_TCP, TCP_KEEPCNT, PROBE_COUNT);
}

void socket_writer_reset_on_close(const struct socket_writer *writer)
{
    struct linger none = {.l_onoff = 1, .l_linger = 0};
    (void)setsockopt(writer->fd, SOL_SOCKET, SO_LINGER, &none, sizeof none);
}
