#include "cli/tail/printer.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "cli/partial_line.h"
#include "cli/pipe.h"
#include "cli/tail/cursor_file.h"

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

bool printer_is_done(void)
{
    if (!stop_wanted && pipe_has_lost_reader(STDOUT_FILENO))
        stop_wanted = 1;
    return stop_wanted;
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

bool printer_print(struct printer *printer, const char *lines, size_t size,
                   enum stream_format format, size_t *printed, struct error *error)
{
    *printed = 0;
    if (!printer->has_printed &&
        !partial_line_repair(STDOUT_FILENO, "standard output", format, error))
        return false;
    printer->has_printed = true;
    size_t done = 0;
    bool written = write_lines(lines, size, &done, error);
    const char *newline = memrchr(lines, '\n', done);
    *printed = newline ? (size_t)(newline - lines) + 1 : 0;
    if (!written)
        partial_line_undo(STDOUT_FILENO, done - *printed);
    return written;
}

bool printer_record(const struct printer *printer, const struct resume_point *point,
                    struct error *error)
{
    if (!printer->cursor_file)
        return true;
    /* After a power cut, the cursor must not be ahead of an output file. A pipe says EINVAL. */
    if (fdatasync(STDOUT_FILENO) != 0 && errno != EINVAL)
        return error_set(error, ERROR_SYSTEM, "cannot sync standard output: %s", strerror(errno));
    return cursor_file_save(printer->cursor_file, printer->group, point, error);
}

bool printer_finish(const struct printer *printer, struct error *error)
{
    if (!printer->cursor_file || !printer->has_printed || !pipe_has_lost_reader(STDOUT_FILENO))
        return true;
    size_t unread = pipe_unread_bytes(STDOUT_FILENO);
    return unread == 0 ||
           error_set(error, ERROR_SYSTEM,
                     "the reader closed standard output with %zu bytes unread, which the cursor "
                     "file %s has passed; set its \"key\" to that of the last tuple handled",
                     unread, printer->cursor_file);
}
