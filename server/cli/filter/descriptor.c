#include "cli/filter/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/check.h"

/* O_NONBLOCK on the descriptor as inherited would reach the shell and whoever else shares it, so a
 * pipe or terminal is opened anew. That cannot be done for a socket, or for another user's pipe. */
static int open_privately(int fd, int events)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !(S_ISFIFO(status.st_mode) || isatty(fd)))
        return -1;
    char path[sizeof "/proc/self/fd/2147483647"];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    int access = events == UV_READABLE ? O_RDONLY : O_WRONLY;
    return open(path, access | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

bool descriptor_open(struct descriptor *descriptor, uv_loop_t *loop, int fd, int events,
                     void (*on_ready)(void *user), void *user, struct error *error)
{
    int own_fd = open_privately(fd, events);
    int shared_flags = own_fd < 0 ? fcntl(fd, F_GETFL) : -1;
    if (own_fd < 0)
        own_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (own_fd < 0)
        return error_set(error, ERROR_SYSTEM, "%s", strerror(errno));
    *descriptor = (struct descriptor){
        .fd = own_fd,
        .shared_flags = shared_flags,
        .poll = check_alloc(malloc(sizeof(uv_poll_t))),
        .events = events,
        .on_ready = on_ready,
        .user = user,
    };
    int status = uv_poll_init(loop, descriptor->poll, own_fd);
    if (status == 0) {
        descriptor->poll->data = descriptor;
        return true;
    }
    free(descriptor->poll);
    descriptor->poll = NULL;
    return status == UV_EPERM || error_set(error, ERROR_SYSTEM, "%s", uv_strerror(status));
}

static void on_closed(uv_handle_t *poll)
{
    free(poll);
}

void descriptor_close(struct descriptor *descriptor)
{
    if (!descriptor->events)
        return;
    if (descriptor->poll)
        uv_close((uv_handle_t *)descriptor->poll, on_closed);
    if (descriptor->shared_flags >= 0)
        fcntl(descriptor->fd, F_SETFL, descriptor->shared_flags);
    close(descriptor->fd);
    *descriptor = (struct descriptor){0};
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct descriptor *descriptor = poll->data;
    (void)events;
    if (status < 0)
        descriptor->watching = false; /* libuv has stopped it; the next read or write says why */
    descriptor->on_ready(descriptor->user);
}

void descriptor_watch(struct descriptor *descriptor, bool watching)
{
    if (!descriptor->poll || descriptor->watching == watching)
        return;
    descriptor->watching = watching;
    if (watching)
        uv_poll_start(descriptor->poll, descriptor->events, on_poll);
    else
        uv_poll_stop(descriptor->poll);
}
