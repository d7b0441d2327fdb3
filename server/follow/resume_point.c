#include "follow/resume_point.h"

#include <ctype.h>
#include <inttypes.h>

bool resume_point_is_set(const struct resume_point *point)
{
    return point->key.type != KEY_NONE || point->epoch != 0;
}

void resume_point_write_key(const struct resume_point *point, FILE *query)
{
    if (point->key.type == KEY_NONE)
        return;
    (void)fputs("&after=", query);
    char text[LIMIT_KEY_BYTES + 1];
    size_t size = key_to_text(&point->key, text);
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)text[i];
        (void)fprintf(query, isalnum(byte) ? "%c" : "%%%02X", byte);
    }
}

void resume_point_write_rest(const struct resume_point *point, enum stream_key_order key_order,
                             int64_t now_ms, FILE *query)
{
    if (point->key.type == KEY_NONE) {
        if (point->epoch != 0)
            (void)fprintf(query, "&epoch=%" PRId64, point->epoch);
        if (point->epoch != 0 && point->position >= 0)
            (void)fprintf(query, "&position=%" PRId64, point->position);
        return;
    }
    if (point->digest[0])
        (void)fprintf(query, "&digest=%s", point->digest);
    if (point->digest[0] && point->seen_ms <= now_ms)
        (void)fprintf(query, "&age=%" PRId64 "ms", now_ms - point->seen_ms);
    if (point->order[0] && key_order == STREAM_KEY_UNIQUE)
        (void)fprintf(query, "&order=%s", point->order);
}
