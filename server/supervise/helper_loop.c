#include "supervise/helper_loop.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <uv.h>

#include "base/check.h"
#include "base/clock.h"

#define FIRST_FD (STDERR_FILENO + 1)

/* Moves `first`, and `second` unless it is NULL, to the lowest numbers, and closes all above. */
static void keep_only(int *first, int *second)
{
    int *kept[] = {first, second};
    int count = second ? 2 : 1;
    if (second && *second < *first) {
        kept[0] = second;
        kept[1] = first;
    }
    for (int i = 0; i < count; i++) {
        if (*kept[i] != FIRST_FD + i)
            CHECK(dup3(*kept[i], FIRST_FD + i, O_CLOEXEC) == FIRST_FD + i);
        *kept[i] = FIRST_FD + i;
    }
    closefrom(FIRST_FD + count);
}

void helper_loop_open(struct helper_loop *loop, const char *title, int *node_pipe, int *other_fd)
{
    /* With a name of its own, a kill by name or pattern that is meant for the node misses it. */
    (void)uv_set_process_title(title);
    (void)prctl(PR_SET_NAME, title);
    CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    CHECK(prctl(PR_SET_PDEATHSIG, SIGCONT) == 0);

    keep_only(node_pipe, other_fd);

    sigset_t wakers;
    sigemptyset(&wakers);
    sigaddset(&wakers, SIGCHLD);
    sigaddset(&wakers, SIGCONT);
    *loop = (struct helper_loop){
        .node_pipe = *node_pipe,
        .input = -1,
        .signals = signalfd(-1, &wakers, SFD_NONBLOCK | SFD_CLOEXEC),
        /* Unlike a timeout of poll(), this clock runs on while the machine is suspended. */
        .timer = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC),
    };
    CHECK(loop->signals >= 0 && loop->timer >= 0);
}

void helper_loop_wait(struct helper_loop *loop, int64_t until_ms)
{
    /* A time of zero would disarm the timer. */
    int64_t at_ms = time_max(until_ms, 1);
    struct itimerspec alarm = {.it_value = {at_ms / 1000, at_ms % 1000 * 1000000}};
    CHECK(timerfd_settime(loop->timer, TFD_TIMER_ABSTIME, &alarm, NULL) == 0);

    struct pollfd fds[] = {
        {.fd = loop->node_gone ? -1 : loop->node_pipe, .events = POLLIN},
        {.fd = loop->signals, .events = POLLIN},
        {.fd = loop->timer, .events = POLLIN},
        {.fd = loop->input, .events = POLLIN},
    };
    (void)poll(fds, COUNT_OF(fds), -1);
    if (fds[0].revents != 0)
        loop->node_gone = true;
    struct signalfd_siginfo taken[2];
    if (fds[1].revents != 0)
        (void)!read(loop->signals, taken, sizeof taken);
}

void redirect_to_null(int fd)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null >= 0 && null != fd) {
        (void)dup2(null, fd);
        (void)close(null);
    }
}
