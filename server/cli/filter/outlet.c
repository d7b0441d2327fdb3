#include "cli/filter/outlet.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/partial_line.h"
#include "cli/pipe.h"

bool outlet_open(struct outlet *outlet, uv_loop_t *loop, int fd, const char *name,
                 void (*on_ready)(void *user), void *user, struct error *error)
{
    *outlet = (struct outlet){.name = name};
    return descriptor_open(&outlet->descriptor, loop, fd, UV_WRITABLE, on_ready, user, error) ||
           error_prefix(error, "cannot use %s", name);
}

void outlet_close(struct outlet *outlet)
{
    descriptor_close(&outlet->descriptor);
    free(outlet->rest);
    outlet->rest = NULL;
}

static bool write_some(struct outlet *outlet, const char *bytes, size_t size, size_t *written,
                       struct error *error)
{
    if (!outlet->wrote_last && outlet->begun_size == 0 &&
        !partial_line_repair(outlet->descriptor.fd, outlet->name, outlet->format, error))
        return false;
    outlet->wrote_last = true;
    ssize_t result = 0;
    do
        result = write(outlet->descriptor.fd, bytes, size);
    while (result < 0 && errno == EINTR);
    outlet->blocked = result <= 0;
    *written = result > 0 ? (size_t)result : 0;
    if (result >= 0 || errno == EAGAIN) {
        const char *newline = memrchr(bytes, '\n', *written);
        outlet->begun_size =
            newline ? (size_t)(bytes + *written - newline) - 1 : outlet->begun_size + *written;
        return true;
    }
    error_set(error, ERROR_SYSTEM, "cannot write to %s: %s", outlet->name, strerror(errno));
    partial_line_undo(outlet->descriptor.fd, outlet->begun_size);
    return false;
}

bool outlet_flush(struct outlet *outlet, struct error *error)
{
    outlet->blocked = outlet->must_retry = false;
    while (outlet->rest && !outlet->blocked) {
        size_t written = 0;
        if (!write_some(outlet, outlet->rest + outlet->rest_done,
                        outlet->rest_size - outlet->rest_done, &written, error))
            return false;
        outlet->rest_done += written;
        if (outlet->rest_done == outlet->rest_size) {
            free(outlet->rest);
            outlet->rest = NULL;
        }
    }
    return true;
}

bool outlet_write(struct outlet *outlet, const char *lines, size_t size, size_t *taken,
                  struct error *error)
{
    *taken = 0;
    if (lines[size - 1] != '\n')
        return write_some(outlet, lines, size, taken, error);
    size = pipe_whole_lines(outlet->descriptor.fd, lines, size);
    if (size == 0) {
        outlet->blocked = outlet->must_retry = true;
        return true;
    }
    if (!write_some(outlet, lines, size, taken, error))
        return false;
    if (*taken == 0 || lines[*taken - 1] == '\n')
        return true;

    const char *rest = lines + *taken;
    outlet->rest_size = (size_t)((const char *)memchr(rest, '\n', size - *taken) - rest) + 1;
    outlet->rest_done = 0;
    outlet->rest = malloc(outlet->rest_size);
    if (!outlet->rest)
        return error_memory(error);
    memcpy(outlet->rest, rest, outlet->rest_size);
    *taken += outlet->rest_size;
    return true;
}

void outlet_watch(struct outlet *outlet)
{
    descriptor_watch(&outlet->descriptor, outlet->blocked && !outlet->must_retry);
}
