#include "supervise/watch.h"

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

#define LIFELINE_FD (STDERR_FILENO + 1)

void watch_open(struct watch *watch, const char *title, int *lifeline)
{
    /* With a name of its own, a kill by name or pattern that is meant for the node misses it. */
    (void)uv_set_process_title(title);
    (void)prctl(PR_SET_NAME, title);
    CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    CHECK(prctl(PR_SET_PDEATHSIG, SIGCONT) == 0);

    if (*lifeline != LIFELINE_FD)
        CHECK(dup3(*lifeline, LIFELINE_FD, O_CLOEXEC) == LIFELINE_FD);
    *lifeline = LIFELINE_FD;
    closefrom(LIFELINE_FD + 1);

    sigset_t wakers;
    sigemptyset(&wakers);
    sigaddset(&wakers, SIGCHLD);
    sigaddset(&wakers, SIGCONT);
    *watch = (struct watch){
        .lifeline = LIFELINE_FD,
        .signals = signalfd(-1, &wakers, SFD_NONBLOCK | SFD_CLOEXEC),
        /* Unlike a timeout of poll(), this clock runs on while the machine is suspended. */
        .timer = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC),
    };
    CHECK(watch->signals >= 0 && watch->timer >= 0);
}

void watch_wait(struct watch *watch, int64_t until_ms)
{
    /* A time of zero would disarm the timer. */
    int64_t at_ms = time_max(until_ms, 1);
    struct itimerspec alarm = {.it_value = {at_ms / 1000, at_ms % 1000 * 1000000}};
    CHECK(timerfd_settime(watch->timer, TFD_TIMER_ABSTIME, &alarm, NULL) == 0);

    struct pollfd fds[] = {
        {.fd = watch->node_gone ? -1 : watch->lifeline, .events = POLLIN},
        {.fd = watch->signals, .events = POLLIN},
        {.fd = watch->timer, .events = POLLIN},
    };
    (void)poll(fds, COUNT_OF(fds), -1);
    if (fds[0].revents != 0)
        watch->node_gone = true;
    struct signalfd_siginfo taken[2];
    if (fds[1].revents != 0)
        (void)!read(watch->signals, taken, sizeof taken);
}

void watch_silence(int fd)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null >= 0 && null != fd) {
        (void)dup2(null, fd);
        (void)close(null);
    }
}
