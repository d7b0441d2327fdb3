/* Connecting to one host. It blocks, so it runs on a helper thread. */
#pragma once

#include <arpa/inet.h>
#include <net/if.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "store/link.h"
#include "store/target.h"

#define CONNECT_MAX_ADDRESSES 8

struct addresses {
    size_t count;
    char text[CONNECT_MAX_ADDRESSES][INET6_ADDRSTRLEN + IF_NAMESIZE];
};

/* Looks the host's name up anew. Nothing can interrupt this. A Unix socket has one empty address.
 */
bool connect_resolve(const struct host *host, struct addresses *addresses, struct error *error);

/* Tries each address, the next one `stagger_ms` later or as soon as one fails, and keeps the first
 * that logs in. Goes on until all have failed or `cancel_fd` is readable. The error is
 * ERROR_REFUSED if somebody must act, else ERROR_UNAVAILABLE. */
struct link *connect_race(const struct target *target, const struct host *host,
                          const struct addresses *addresses, int stagger_ms, int cancel_fd,
                          struct error *error);
