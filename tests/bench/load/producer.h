/* Sends frames to a non-blocking descriptor. Any failure exits. */
#pragma once

#include <sys/uio.h>

#include "protocol.h"

struct producer {
    int fd;
    bool chunked;
    struct frames frames;
    uint64_t taken_bytes; /* sent, or in `parts` */
    char chunk_header[24];
    struct iovec parts[3]; /* what is left of the current write */
};

void producer_open(struct producer *producer, const struct protocol *protocol,
                   const struct endpoint *endpoint);

enum progress {
    PROGRESS_DONE, /* the first `tuples` have been sent */
    PROGRESS_MORE,
    PROGRESS_BLOCKED,
};

/* Makes at most one write towards having sent the first `tuples`. */
enum progress producer_send(struct producer *producer, uint64_t tuples);
