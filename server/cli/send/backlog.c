#include "cli/send/backlog.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define READ_BYTES ((size_t)256 * 1024)

bool backlog_open(struct backlog *backlog, uv_loop_t *loop, size_t capacity,
                  void (*on_readable)(void *user), void *user, struct error *error)
{
    *backlog = (struct backlog){.bytes = malloc(capacity), .capacity = capacity};
    if (!backlog->bytes)
        return error_memory(error);
    return descriptor_open(&backlog->input, loop, STDIN_FILENO, UV_READABLE, on_readable, user,
                           error) ||
           error_prefix(error, "cannot read standard input");
}

void backlog_close(struct backlog *backlog)
{
    descriptor_close(&backlog->input);
    free(backlog->bytes);
}

static char *at(const struct backlog *backlog, uint64_t place)
{
    return backlog->bytes + (place - backlog->offset);
}

/* Moves what is kept to the front, unless that would copy much to gain little. */
static bool make_room(struct backlog *backlog)
{
    size_t unused = backlog->first - backlog->offset;
    size_t kept = backlog->size - unused;
    bool is_full = backlog->size == backlog->capacity;
    bool gains_enough = unused >= backlog->capacity / 8 || backlog->first == backlog->end;
    if (unused >= kept || (is_full && gains_enough)) {
        memmove(backlog->bytes, backlog->bytes + unused, kept);
        backlog->size = kept;
        backlog->offset = backlog->first;
    }
    return backlog->size < backlog->capacity;
}

static void finish_last_line(struct backlog *backlog)
{
    if (backlog->offset + backlog->size > backlog->end)
        backlog->bytes[backlog->size++] = '\n';
    backlog_end_at(backlog, backlog->offset + backlog->size, NULL);
}

/* False if there is nothing to read for now. */
static bool read_once(struct backlog *backlog)
{
    char *space = backlog->bytes + backlog->size;
    size_t room = backlog->capacity - backlog->size;
    ssize_t size = read(backlog->input.fd, space, room < READ_BYTES ? room : READ_BYTES);
    if (size > 0) {
        backlog->size += (size_t)size;
        const char *newline = memrchr(space, '\n', (size_t)size);
        if (newline)
            backlog->end = backlog->offset + (size_t)(newline - backlog->bytes) + 1;
    } else if (size == 0) {
        finish_last_line(backlog);
    } else if (errno != EAGAIN && errno != EINTR) {
        backlog_end_at(backlog, backlog->end, NULL);
        error_set(&backlog->failure, ERROR_SYSTEM, "cannot read standard input: %s",
                  strerror(errno));
    } else {
        return errno == EINTR;
    }
    return true;
}

void backlog_read(struct backlog *backlog, uint64_t wanted_end)
{
    bool waits = false;
    while (!waits && !backlog->has_ended && backlog->end < wanted_end && make_room(backlog))
        waits = !read_once(backlog);
    descriptor_watch(&backlog->input, waits);
    if (!backlog->has_ended && backlog->size == backlog->capacity &&
        backlog->end == backlog->offset) {
        backlog_end_at(backlog, backlog->end, NULL);
        error_set(&backlog->failure, ERROR_LIMIT, "line %" PRIu64 " is longer than --backlog",
                  backlog->first_line + 1);
    }
}

const char *backlog_batch(const struct backlog *backlog, uint64_t place, size_t max_bytes,
                          size_t *size)
{
    const char *lines = at(backlog, place);
    *size = backlog->end - place;
    if (*size > max_bytes) {
        const char *newline = memrchr(lines, '\n', max_bytes);
        *size = (size_t)((newline ? newline : (const char *)rawmemchr(lines, '\n')) - lines) + 1;
    }
    return lines;
}

uint64_t backlog_skip_lines(const struct backlog *backlog, uint64_t place, uint64_t count)
{
    for (; count > 0 && place < backlog->end; count--) {
        const char *line = at(backlog, place);
        place += (size_t)((const char *)rawmemchr(line, '\n') - line) + 1;
    }
    return place;
}

uint64_t backlog_lines_before(const struct backlog *backlog, uint64_t place)
{
    uint64_t count = backlog->first_line;
    const char *end = at(backlog, place);
    for (const char *line = at(backlog, backlog->first); line < end; count++)
        line = (const char *)rawmemchr(line, '\n') + 1;
    return count;
}

void backlog_release(struct backlog *backlog, uint64_t place)
{
    backlog->first_line = backlog_lines_before(backlog, place);
    backlog->first = place;
}

void backlog_stop(struct backlog *backlog)
{
    if (backlog->has_ended)
        return;
    backlog_end_at(backlog, backlog->end, NULL);
    int waiting = 0;
    (void)ioctl(backlog->input.fd, FIONREAD, &waiting);
    if (waiting != 0 || backlog->offset + backlog->size > backlog->end)
        error_set(&backlog->failure, ERROR_UNAVAILABLE,
                  "stopped by a signal; the input from line %" PRIu64 " on was not sent",
                  backlog_lines_before(backlog, backlog->end) + 1);
}

void backlog_end_at(struct backlog *backlog, uint64_t place, const struct error *failure)
{
    backlog->end = place;
    backlog->has_ended = true;
    if (failure)
        backlog->failure = *failure;
}
