/* The listening socket, and the names under which it is reached. */
#pragma once

#include <netdb.h>
#include <stdbool.h>

#include "base/error.h"
#include "settings/settings.h"

struct listen_socket {
    int fd;
    bool loopback;
    char address[NI_MAXHOST + sizeof "[]:65535"];
    char url[NI_MAXHOST + sizeof "https://[]:65535"];
};

/* Binds to the `listen` setting. */
bool listen_open(struct listen_socket *socket, const struct settings *settings,
                 struct error *error);

/* Whether `host` is a numeric address that only this machine can reach. */
bool listen_is_loopback(const char *host);
