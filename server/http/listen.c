#include "http/listen.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

bool listen_is_loopback(const char *host)
{
    struct in_addr v4;
    struct in6_addr v6;
    if (inet_pton(AF_INET, host, &v4) == 1)
        return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return inet_pton(AF_INET6, host, &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6);
}

static int bind_to(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    int on = 1;
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

static void join(char *text, size_t size, const char *scheme, const char *host, const char *port)
{
    bool v6 = strchr(host, ':') != NULL;
    snprintf(text, size, "%s%s%s%s:%s", scheme, v6 ? "[" : "", host, v6 ? "]" : "", port);
}

static bool describe(struct listen_socket *socket, const char *name, bool tls, struct error *error)
{
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST];
    char port[sizeof "65535"];
    if (getsockname(socket->fd, (struct sockaddr *)&bound, &size) != 0 ||
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return error_set(error, ERROR_SYSTEM, "cannot read the bound address");
    socket->loopback = listen_is_loopback(host);
    join(socket->address, sizeof socket->address, "", host, port);

    if (strcmp(host, "0.0.0.0") == 0 || strcmp(host, "::") == 0) {
        if (gethostname(host, sizeof host) != 0)
            return error_set(error, ERROR_SYSTEM, "cannot read the host name: %s", strerror(errno));
        name = host;
    }
    join(socket->url, sizeof socket->url, tls ? "https://" : "http://", name, port);
    return true;
}

/* A node that was killed leaves its socket's file, on which nobody listens. */
static bool is_abandoned(const struct sockaddr_un *name)
{
    struct stat file;
    if (lstat(name->sun_path, &file) != 0 || !S_ISSOCK(file.st_mode))
        return false;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    bool refused =
        connect(fd, (const struct sockaddr *)name, sizeof *name) != 0 && errno == ECONNREFUSED;
    close(fd);
    return refused;
}

/* Nobody can connect before listen(), so the mode is in force for the first connection. */
static bool open_unix(struct listen_socket *opened, const char *path, struct error *error)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path, sizeof name.sun_path, "%s", path);
    snprintf(opened->address, sizeof opened->address, ADDRESS_UNIX_PREFIX "%s", path);
    opened->loopback = true;
    if (is_abandoned(&name))
        (void)unlink(path);
    opened->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (opened->fd >= 0 && bind(opened->fd, (struct sockaddr *)&name, sizeof name) == 0)
        opened->path = path;
    if (opened->path && chmod(path, S_IRUSR | S_IWUSR) == 0 && listen(opened->fd, SOMAXCONN) == 0)
        return true;
    return error_set(error, ERROR_SYSTEM, "cannot listen on %s: %s", opened->address,
                     strerror(errno));
}

void listen_unlink(const struct listen_socket *socket)
{
    if (socket->path)
        (void)unlink(socket->path);
}

bool listen_open(struct listen_socket *socket, const struct settings *settings, struct error *error)
{
    struct address address;
    if (!address_parse(settings->listen, &address, error))
        return error_prefix(error, "listen");
    if (address.path)
        return open_unix(socket, address.path, error);
    char port[sizeof "65535"];
    snprintf(port, sizeof port, "%u", address.port);

    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found = NULL;
    int status = getaddrinfo(address.host, port, &hints, &found);
    if (status != 0)
        return error_set(error, ERROR_SYSTEM, "cannot listen on %s: %s", settings->listen,
                         gai_strerror(status));
    /* A port in use must fail, not send two nodes to the two addresses of "localhost". */
    for (const struct addrinfo *each = found; each; each = each->ai_next) {
        socket->fd = bind_to(each);
        status = errno;
        if (socket->fd >= 0 || status == EADDRINUSE)
            break;
    }
    freeaddrinfo(found);
    if (socket->fd < 0)
        return error_set(error, ERROR_SYSTEM, "cannot listen on %s: %s", settings->listen,
                         strerror(status));
    return describe(socket, address.host, settings->tls_cert != NULL, error);
}
