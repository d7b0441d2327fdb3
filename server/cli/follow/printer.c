#include "cli/follow/printer.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/follow/bookmark.h"
#include "cli/pipe.h"
#include "stream/key_reader.h"

static volatile sig_atomic_t stop_wanted;

static void on_signal(int number)
{
    (void)number;
    stop_wanted = 1;
}

void printer_catch_signals(void)
{
    /* Without SA_RESTART, so that a blocked write returns. A second signal ends the process. */
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool printer_is_done(int timeout_ms)
{
    struct pollfd failure = {.fd = STDOUT_FILENO};
    if (!stop_wanted && poll(&failure, 1, timeout_ms) > 0)
        stop_wanted = 1;
    return stop_wanted;
}

bool printer_add(struct printer *printer, const char *bytes, size_t size)
{
    if (printer->size + size > printer->capacity) {
        size_t capacity = 2 * (printer->size + size);
        char *grown = realloc(printer->bytes, capacity);
        if (!grown)
            return false;
        printer->bytes = grown;
        printer->capacity = capacity;
    }
    for (const char *end = bytes + size; bytes < end;) {
        if (*bytes == '\n' && printer->size == printer->whole_size) {
            bytes++;
            continue;
        }
        const char *newline = memchr(bytes, '\n', (size_t)(end - bytes));
        size_t piece = (size_t)((newline ? newline + 1 : end) - bytes);
        memcpy(printer->bytes + printer->size, bytes, piece);
        printer->size += piece;
        if (newline)
            printer->whole_size = printer->size;
        bytes += piece;
    }
    return true;
}

/* Stops early, after a whole line if it can, when the command is to end. */
static bool write_lines(const char *lines, size_t size, size_t *done, struct error *error)
{
    while (*done < size && !(stop_wanted && (*done == 0 || lines[*done - 1] == '\n'))) {
        const char *next = lines + *done;
        size_t piece = stop_wanted
                           ? (size_t)((const char *)memchr(next, '\n', size - *done) - next) + 1
                           : pipe_whole_lines(STDOUT_FILENO, next, size - *done);
        ssize_t written = piece ? write(STDOUT_FILENO, next, piece) : 0;
        if (written > 0) {
            *done += (size_t)written;
        } else if (written == 0 || errno == EAGAIN) {
            poll(NULL, 0, PIPE_RETRY_MS);
        } else if (errno == EPIPE) {
            stop_wanted = 1;
            break;
        } else if (errno != EINTR) {
            return error_set(error, ERROR_SYSTEM, "cannot write to standard output: %s",
                             strerror(errno));
        }
    }
    return true;
}

/* Records the last whole line among the first `size` bytes. */
static bool record(struct printer *printer, size_t size, const char *key_field, struct error *error)
{
    const char *end = memrchr(printer->bytes, '\n', size);
    if (!end)
        return true;
    printer->has_printed = true;
    if (!key_field[0])
        return true;
    const char *before = memrchr(printer->bytes, '\n', (size_t)(end - printer->bytes));
    const char *line = before ? before + 1 : printer->bytes;
    struct key_spec spec;
    struct key key;
    if (!key_spec_parse(&spec, key_field, NULL) ||
        !key_of_line(&spec, line, (size_t)(end - line), end + 1, &key, NULL))
        return error_set(error, ERROR_REFUSED, "the leader sent a tuple without its key \"%s\"",
                         key_field);
    printer->last = key;
    if (!printer->bookmark)
        return true;
    /* After a power cut, the cursor must not be ahead of an output file. A pipe says EINVAL. */
    if (fdatasync(STDOUT_FILENO) != 0 && errno != EINVAL)
        return error_set(error, ERROR_SYSTEM, "cannot sync standard output: %s", strerror(errno));
    return bookmark_save(printer->bookmark, printer->group, &printer->last, error);
}

bool printer_flush(struct printer *printer, const char *key_field, struct error *error)
{
    if (printer->whole_size == 0)
        return true;
    size_t done = 0;
    bool written = write_lines(printer->bytes, printer->whole_size, &done, error);
    bool recorded = record(printer, done, key_field, written ? error : NULL);
    printer->size -= printer->whole_size;
    memmove(printer->bytes, printer->bytes + printer->whole_size, printer->size);
    printer->whole_size = 0;
    return written && recorded;
}

void printer_discard(struct printer *printer)
{
    free(printer->bytes);
    printer->bytes = NULL;
    printer->size = printer->capacity = printer->whole_size = 0;
}
