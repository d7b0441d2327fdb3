#include "cli/pipe.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

size_t pipe_whole_lines(int fd, const char *lines, size_t size)
{
    int capacity = size > PIPE_BUF ? fcntl(fd, F_GETPIPE_SZ) : -1;
    int queued = 0;
    if (capacity < 0 || ioctl(fd, FIONREAD, &queued) != 0)
        return size;

    /* Linux keeps a pipe in pages that are at least half full, but for those at its ends. A write
     * of up to PIPE_BUF is all or nothing in any case. */
    long sure = queued == 0 ? capacity : capacity - 2L * queued - 3 * sysconf(_SC_PAGESIZE);
    size_t room = sure > PIPE_BUF ? (size_t)sure : PIPE_BUF;
    if (size <= room)
        return size;
    const char *newline = memrchr(lines, '\n', room);
    if (newline)
        return (size_t)(newline - lines) + 1;

    /* Waiting is of no use for a line that can never fit, or once the reader has gone. */
    size_t line_size = (size_t)((const char *)memchr(lines, '\n', size) - lines) + 1;
    return line_size > (size_t)capacity || pipe_has_lost_reader(fd) ? line_size : 0;
}

size_t pipe_unread_bytes(int fd)
{
    int queued = 0;
    return fcntl(fd, F_GETPIPE_SZ) >= 0 && ioctl(fd, FIONREAD, &queued) == 0 ? (size_t)queued : 0;
}

bool pipe_has_lost_reader(int fd)
{
    struct pollfd failure = {.fd = fd};
    return poll(&failure, 1, 0) > 0;
}
