/* The listening socket, and the names under which it is reached. */
#pragma once

#include <netdb.h>
#include <stdbool.h>

#include "base/error.h"
#include "settings/settings.h"

struct listen_socket {
    int fd;
    const char *path; /* of the Unix socket that it has made, else NULL */
    bool loopback;    /* only this machine can reach it */
    char address[NI_MAXHOST + sizeof "[]:65535"];
    char url[NI_MAXHOST + sizeof "https://[]:65535"]; /* empty for a Unix socket */
};

/* Binds to the `listen` setting. */
bool listen_open(struct listen_socket *socket, const struct settings *settings,
                 struct error *error);

/* Removes the file of a Unix socket. Call it while the socket is open: after that, the file may be
 * another node's. */
void listen_unlink(const struct listen_socket *socket);

/* Whether `host` is a numeric address that only this machine can reach. */
bool listen_is_loopback(const char *host);
