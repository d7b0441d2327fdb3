/* All that differs between pgbaton over HTTP, pgbaton in a pipe, and NATS. Any failure exits. */
#pragma once

#include <stdbool.h>

#include "frames.h"

struct consumer {
    int fd;
    uint64_t checked_bytes; /* of the stream of frames */
    size_t chunk_left;      /* of an HTTP chunk, or of a message from JetStream */
    char line[256];         /* the part so far of a line that is not a tuple */
    size_t line_size;
};

struct endpoint {
    uint16_t port;        /* on loopback */
    uint16_t output_port; /* HTTP: of the node to read from */
    const char *output;   /* HTTP: the route to read, after /groups/bench/ */
};

struct protocol {
    const char *name;
    const char *sent_prefix;
    const char *received_prefix;
    const char *suffix;
    bool chunked;

    /* Each returns a descriptor that is ready for the first tuple. */
    int (*open_producer)(const struct endpoint *endpoint);
    int (*open_consumer)(const struct endpoint *endpoint);
    void (*check)(struct consumer *consumer, const struct frames *expected, struct span input);
};

/* NULL if there is none of that name. */
const struct protocol *protocol_find(const char *name);
