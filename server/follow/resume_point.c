#include "follow/resume_point.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/clock.h"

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

void resume_point_write_rest(const struct resume_point *point, int64_t now_ms, FILE *query)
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
        (void)fprintf(query, "&age=%" PRId64 "ms",
                      time_min(now_ms - point->seen_ms, FINGERPRINT_AGE_MAX_MS));
    if (point->order[0])
        (void)fprintf(query, "&order=%s", point->order);
}

bool resume_point_from_request(struct resume_point *point, const struct cursor_request *request,
                               struct error *error)
{
    *point = (struct resume_point){.epoch = request->epoch,
                                   .position = (int64_t)request->position,
                                   .seen_ms = request->digest_ms};
    if (!request->after)
        return true;
    if (!key_from_text(&point->key, KEY_STRING, request->after, request->after_size))
        return error_set(error, ERROR_INVALID, "after is longer than %d bytes", LIMIT_KEY_BYTES);
    return fingerprints_copy(point->digest, point->order, request->digest, request->order, error);
}

void resume_point_to_request(const struct resume_point *point, struct cursor_request *request,
                             char after[static LIMIT_KEY_BYTES + 1])
{
    if (point->key.type == KEY_NONE) {
        request->epoch = point->epoch;
        request->position = point->position < 0 ? 0 : (uint64_t)point->position;
        return;
    }
    request->after = after;
    request->after_size = key_to_text(&point->key, after);
    request->digest = point->digest;
    request->digest_ms = point->seen_ms == TIME_NEVER ? TIME_LONG_AGO : point->seen_ms;
    request->order = point->order;
}
