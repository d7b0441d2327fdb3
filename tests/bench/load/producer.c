#include "producer.h"

#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PARTS 3

void producer_open(struct producer *producer, const struct protocol *protocol,
                   const struct endpoint *endpoint)
{
    *producer =
        (struct producer){.fd = protocol->open_producer(endpoint), .chunked = protocol->chunked};
    frames_init(&producer->frames, protocol->sent_prefix, protocol->suffix);
}

static bool has_unsent(const struct producer *producer)
{
    return producer->parts[1].iov_len + producer->parts[2].iov_len > 0;
}

static void prepare(struct producer *producer, size_t most)
{
    struct span span = frames_at(&producer->frames, producer->taken_bytes, most);
    producer->taken_bytes += span.size;
    producer->parts[1] = (struct iovec){(char *)span.bytes, span.size};
    if (producer->chunked) {
        char *header = producer->chunk_header;
        (void)snprintf(header, sizeof producer->chunk_header, "%zx\r\n", span.size);
        producer->parts[0] = (struct iovec){header, strlen(header)};
        producer->parts[2] = (struct iovec){"\r\n", 2};
    }
}

enum progress producer_send(struct producer *producer, uint64_t tuples)
{
    uint64_t goal_bytes = tuples * producer->frames.frame_bytes;
    if (!has_unsent(producer)) {
        if (producer->taken_bytes >= goal_bytes)
            return PROGRESS_DONE;
        prepare(producer, goal_bytes - producer->taken_bytes);
    }
    ssize_t written = writev(producer->fd, producer->parts, PARTS);
    if (written < 0 && errno != EAGAIN)
        err(EXIT_FAILURE, "cannot send");
    for (struct iovec *part = producer->parts; written > 0; part++) {
        size_t size = (size_t)written < part->iov_len ? (size_t)written : part->iov_len;
        *part = (struct iovec){(char *)part->iov_base + size, part->iov_len - size};
        written -= (ssize_t)size;
    }
    if (has_unsent(producer))
        return PROGRESS_BLOCKED;
    return producer->taken_bytes >= goal_bytes ? PROGRESS_DONE : PROGRESS_MORE;
}
