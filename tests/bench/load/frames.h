/* The endless byte stream of numbered tuples, each framed as a protocol wants it. The producer
 * sends one such stream and a consumer compares its input with another, so every byte is checked.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define TUPLE_BYTES 128
#define TUPLE_BYTES_TEXT "128"
#define KEY_PLACEHOLDER "###########" /* in a prefix, it stands for the tuple's key */

struct frames {
    char *ring;
    size_t prefix_bytes;
    size_t frame_bytes;
    size_t prefix_key_at; /* 0 if the prefix has no key */
};

struct span {
    const char *bytes;
    size_t size;
};

void frames_init(struct frames *frames, const char *prefix, const char *suffix);

/* From 1 to `most` bytes of the stream, starting at `offset`. Valid until the next call. */
struct span frames_at(const struct frames *frames, uint64_t offset, size_t most);
