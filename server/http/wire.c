#include "http/wire.h"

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

static void flush_tls(struct wire *wire)
{
    int status = gnutls_record_uncork(wire->tls, 0);
    wire->blocked = status == GNUTLS_E_AGAIN || status == GNUTLS_E_INTERRUPTED;
    wire->broken |= status < 0 && !wire->blocked;
}

static void send_tls(struct wire *wire, const struct iovec *parts, size_t count)
{
    gnutls_record_cork(wire->tls);
    for (size_t i = 0; i < count; i++)
        wire->broken |= gnutls_record_send(wire->tls, parts[i].iov_base, parts[i].iov_len) < 0;
    flush_tls(wire);
}

static void keep_unsent(struct wire *wire, const struct iovec *parts, size_t count, size_t sent)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += parts[i].iov_len;
    if (sent >= total)
        return;
    wire->unsent = check_alloc(malloc(total - sent));
    wire->blocked = true;
    for (size_t i = 0; i < count; i++) {
        size_t skip = sent < parts[i].iov_len ? sent : parts[i].iov_len;
        size_t size = parts[i].iov_len - skip;
        memcpy(wire->unsent + wire->unsent_size, (const char *)parts[i].iov_base + skip, size);
        wire->unsent_size += size;
        sent -= skip;
    }
}

void wire_send(struct wire *wire, struct iovec *parts, size_t count)
{
    CHECK(!wire->blocked);
    if (wire->tls) {
        send_tls(wire, parts, count);
        return;
    }
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = count};
    ssize_t sent = sendmsg(wire->fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && errno != EAGAIN)
        wire->broken = true;
    else
        keep_unsent(wire, parts, count, sent < 0 ? 0 : (size_t)sent);
}

void wire_flush(struct wire *wire)
{
    if (!wire->blocked)
        return;
    if (wire->tls) {
        flush_tls(wire);
        return;
    }
    struct iovec rest = {wire->unsent, wire->unsent_size};
    wire->unsent = NULL;
    wire_clear(wire);
    wire_send(wire, &rest, 1);
    free(rest.iov_base);
}

size_t wire_queued_bytes(const struct wire *wire)
{
    int queued = 0;
    return ioctl(wire->fd, SIOCOUTQNSD, &queued) == 0 ? (size_t)queued : 0;
}

void wire_clear(struct wire *wire)
{
    free(wire->unsent);
    wire->unsent = NULL;
    wire->unsent_size = 0;
    wire->blocked = false;
}

/* These can fail only on a socket that is already dead, which the next read or write reports. */
static void set_option(const struct wire *wire, int level, int name, int value)
{
    (void)setsockopt(wire->fd, level, name, &value, sizeof value);
}

void wire_tune_for_stream(const struct wire *wire)
{
    set_option(wire, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(wire, IPPROTO_TCP, TCP_NOTSENT_LOWAT, KERNEL_UNSENT_BYTES);
    set_option(wire, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(wire, IPPROTO_TCP, TCP_KEEPIDLE, PROBE_AFTER_S);
    set_option(wire, IPPROTO_TCP, TCP_KEEPINTVL, PROBE_EVERY_S);
    set_option(wire, IPPROTO_TCP, TCP_KEEPCNT, PROBE_COUNT);
}

void wire_reset_on_close(const struct wire *wire)
{
    struct linger none = {.l_onoff = 1, .l_linger = 0};
    (void)setsockopt(wire->fd, SOL_SOCKET, SO_LINGER, &none, sizeof none);
}
