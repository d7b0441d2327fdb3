#include "frames.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A key is the number of the lap, then three digits for the place in the ring. */
#define RING_FRAMES 1000
#define FIRST_LAP 10000000
#define LAP_DIGITS 8
#define BEFORE_KEY "{\"seq\":"

/* Fields vary in length, so that a scanner's branches cannot learn one tuple by heart. */
static void write_tuple(char *tuple, unsigned place)
{
    static const char *const symbols[] = {"ACME", "GLOBEX", "XY", "INITECH", "HAL"};
    unsigned mixed = place * 2654435761U >> 8U;
    int size = snprintf(tuple, TUPLE_BYTES,
                        BEFORE_KEY "%d%03u,\"symbol\":\"%s\",\"side\":\"%s\",\"price\":%u.%02u,"
                                   "\"qty\":%u,\"open\":%s,\"note\":\"",
                        FIRST_LAP, place, symbols[mixed % 5], mixed % 7 < 3 ? "buy" : "sell",
                        mixed % 2003, mixed % 97, mixed % 307, mixed % 11 < 5 ? "true" : "false");
    memset(tuple + size, 'x', TUPLE_BYTES - (size_t)size);
    tuple[TUPLE_BYTES - 2] = '"';
    tuple[TUPLE_BYTES - 1] = '}';
}

void frames_init(struct frames *frames, const char *prefix, const char *suffix)
{
    const char *placeholder = strstr(prefix, KEY_PLACEHOLDER);
    frames->prefix_key_at = placeholder ? (size_t)(placeholder - prefix) : 0;
    frames->prefix_bytes = strlen(prefix);
    frames->frame_bytes = strlen(prefix) + TUPLE_BYTES + strlen(suffix);
    frames->ring = malloc(RING_FRAMES * frames->frame_bytes + 1);
    if (!frames->ring)
        err(EXIT_FAILURE, "malloc");
    char *end = frames->ring;
    for (unsigned place = 0; place < RING_FRAMES; place++) {
        char *tuple = stpcpy(end, prefix);
        write_tuple(tuple, place);
        end = stpcpy(tuple + TUPLE_BYTES, suffix);
    }
}

struct span frames_at(const struct frames *frames, uint64_t offset, size_t most)
{
    size_t ring_bytes = RING_FRAMES * frames->frame_bytes;
    size_t start = offset % ring_bytes;
    size_t end = most < ring_bytes - start ? start + most : ring_bytes;
    char lap[24];
    (void)snprintf(lap, sizeof lap, "%" PRIu64, FIRST_LAP + offset / ring_bytes);
    for (size_t at = start - start % frames->frame_bytes; at < end; at += frames->frame_bytes) {
        char *key = frames->ring + at + frames->prefix_bytes + strlen(BEFORE_KEY);
        memcpy(key, lap, LAP_DIGITS);
        if (frames->prefix_key_at != 0)
            memcpy(frames->ring + at + frames->prefix_key_at, key, sizeof KEY_PLACEHOLDER - 1);
    }
    return (struct span){frames->ring + start, end - start};
}
