/* A reply whose body is what a consumer reads: the part that `tuples`, `stream` and the ports have
 * in common. */
#pragma once

#include "app/consumer.h"
#include "http/body_stream.h"

struct download {
    struct body_stream body;
    struct consumer *consumer;
    struct group *group; /* or NULL, if the consumer never needs the lease */
    enum cursor_port port;

    /* Runs at the start, and each time that the consumer wakes, until there is a reply. */
    void (*choose_reply)(struct request *request, struct download *download);

    bool counts_twice; /* against the limit on connections, since it may have one to the leader */
    bool unsent_needs_lease; /* only a leader may write the bytes that the socket refused */
    int64_t unsent_epoch;
    bool gap_told;
};

/* Fills in `port` and `body`, and `start` for opening the consumer. False after replying. */
bool download_prepare(struct request *request, enum cursor_port port, struct download *download,
                      struct cursor_request *start);

/* Copies `download`, and takes over its consumer. Fails, without replying, at a limit. */
bool download_begin(struct request *request, const struct download *download, struct error *error);

/* The replies that `choose_reply` has in common: 200, and that for CURSOR_GAP or CURSOR_AHEAD. */
void download_accept(struct download *download);
void download_refuse_resume(struct download *download, enum cursor_state state);
