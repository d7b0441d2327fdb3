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

#define NODE_PIPE_FD (STDERR_FILENO + 1)

void helper_loop_open(struct helper_loop *loop, const char *title, int *node_pipe)
{
    /* With a name of its own, a kill by name or pattern that is meant for the node misses it. */
    (void)uv_set_process_title(title);
    (void)prctl(PR_SET_NAME, title);
    CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    CHECK(prctl(PR_SET_PDEATHSIG, SIGCONT) == 0);

    if (*node_pipe != NODE_PIPE_FD)
        CHECK(dup3(*node_pipe, NODE_PIPE_FD, O_CLOEXEC) == NODE_PIPE_FD);
    *node_pipe = NODE_PIPE_FD;
    closefrom(NODE_PIPE_FD + 1);

    sigset_t wakers;
    sigemptyset(&wakers);
    sigaddset(&wakers, SIGCHLD);
    sigaddset(&wakers, SIGCONT);
    *loop = (struct helper_loop){
        .node_pipe = NODE_PIPE_FD,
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
