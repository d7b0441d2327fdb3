#include "http/routes/consume_start.h"

#include <string.h>

#include "base/clock.h"
#include "stream/fingerprint.h"

static bool read_epoch(const struct request *request, struct cursor_request *start,
                       struct error *error)
{
    static const struct setting epoch_row = {
        .name = "epoch", .kind = SETTING_INTEGER, .min = 1, .max = INT64_MAX};
    static const struct setting position_row = {
        .name = "position", .kind = SETTING_INTEGER, .max = INT64_MAX};
    int64_t position = -1;
    if (!request_value(request, &epoch_row, &start->epoch, error) ||
        !request_value(request, &position_row, &position, error))
        return false;
    start->position = position < 0 ? 0 : (uint64_t)position;
    return position < 0 || start->epoch != 0 ||
           error_set(error, ERROR_INVALID, "position needs the epoch in which it was given");
}

/* What goes with the key in `after`, and with no other. */
static bool read_evidence(const struct request *request, struct cursor_request *start,
                          struct error *error)
{
    static const struct setting age_row = {
        .name = "age", .kind = SETTING_DURATION, .max = FINGERPRINT_AGE_MAX_MS};
    int64_t age_ms = FINGERPRINT_AGE_MAX_MS;
    bool read = request_value(request, &age_row, &age_ms, error) &&
                request_text(request, "digest", &start->digest, error) &&
                request_text(request, "order", &start->order, error);
    start->digest_ms = clock_now_ms() - age_ms;
    return read;
}

bool consume_start_read(const struct request *request, struct cursor_request *start,
                        struct error *error)
{
    static const char *const starts[] = {"now", "oldest", NULL};
    static const struct setting from_row = {
        .name = "from", .kind = SETTING_CHOICE, .choices = starts};
    static const struct setting lossy_row = {.name = "lossy", .kind = SETTING_SWITCH};
    int from = -1;
    if (!request_value(request, &from_row, &from, error) ||
        !request_value(request, &lossy_row, &start->lossy, error))
        return false;
    if (from >= 0)
        start->from = from == 0 ? CURSOR_FROM_NOW : CURSOR_FROM_OLDEST;

    const struct url_parameter *after = url_find(&request->query, "after");
    if (after && from >= 0)
        return error_set(error, ERROR_INVALID, "give either from or after, not both");
    if (!read_epoch(request, start, error))
        return false;
    if (start->epoch != 0 && from >= 0)
        return error_set(error, ERROR_INVALID, "give either from or epoch, not both");
    /* A browser reconnects to the URL that it began with, so the header is the newer of the two. */
    const char *last_event = request_header(request, "Last-Event-ID");
    if (start->port == CURSOR_TUPLES && last_event && *last_event) {
        start->after = last_event;
        start->after_size = strlen(last_event);
    } else if (after) {
        start->after = after->value;
        start->after_size = after->size;
        return read_evidence(request, start, error);
    }
    return true;
}
