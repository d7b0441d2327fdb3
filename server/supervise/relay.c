#include "supervise/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/check.h"
#include "log/log.h"

static bool has_terminal(void)
{
    int fd = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    (void)close(fd);
    /* A process group outside our pid namespace has no number here, and cannot be joined. */
    return getpgrp() != 0;
}

static bool is_forwarded(const struct relay *relay, int number)
{
    return (relay->forwarded >> (unsigned)number & 1U) != 0;
}

bool relay_open(struct relay *relay, struct error *error)
{
    static const int relayed[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(relayed); i++)
        sigaddset(&set, relayed[i]);
    for (int number = 1; number < 32; number++)
        if (number == relay->stop_signal || is_forwarded(relay, number))
            sigaddset(&set, number);
    struct sigaction hangup;
    CHECK(sigaction(SIGHUP, NULL, &hangup) == 0);
    CHECK(pthread_sigmask(SIG_BLOCK, &set, NULL) == 0);

    /* Not libuv's signals: they do not say who sent one. */
    relay->fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    relay->under_nohup = hangup.sa_handler == SIG_IGN;
    if (relay->fd < 0)
        return error_set(error, ERROR_SYSTEM, "cannot watch signals: %s", strerror(errno));
    relay->in_terminal = !relay->under_nohup && has_terminal();
    return true;
}

/* What the terminal sends has reached the command too, and many programs take a second Ctrl-C as
 * "abort". */
static bool is_typed(const struct relay *relay, const struct signalfd_siginfo *info)
{
    uint32_t number = info->ssi_signo;
    return relay->in_terminal && info->ssi_code == SI_KERNEL &&
           (number == SIGINT || number == SIGQUIT || number == SIGWINCH);
}

static void resign(const struct relay *relay, const struct signalfd_siginfo *info, int stop_signal)
{
    bool typed = stop_signal == (int)info->ssi_signo && is_typed(relay, info);
    bool again = runtime_is_shutting_down(relay->runtime);
    log_info(again ? "still stopping the command" : "shutting down",
             LOG_TEXT("signal", sigabbrev_np((int)info->ssi_signo)));
    for (struct child *const *child = relay->children; *child; child++)
        if (!again || stop_signal == SIGKILL)
            child_set_stop_signal(*child, stop_signal, typed);
    runtime_shut_down(relay->runtime);
}

static void pass_on(const struct relay *relay, const struct signalfd_siginfo *info)
{
    for (struct child *const *child = relay->children; *child && !is_typed(relay, info); child++)
        child_signal(*child, (int)info->ssi_signo);
}

static void handle(const struct relay *relay, const struct signalfd_siginfo *info)
{
    int number = (int)info->ssi_signo;
    bool stops = number == relay->stop_signal;
    if (is_forwarded(relay, number) || (!stops && (number == SIGUSR1 || number == SIGUSR2)))
        pass_on(relay, info);
    else if (!stops && number == SIGQUIT)
        resign(relay, info, SIGKILL);
    else if (number == SIGINT && relay->stop_signal == SIGTERM)
        resign(relay, info, SIGINT);
    else if (number == SIGHUP && !stops && relay->on_hangup)
        relay->on_hangup(relay->user);
    else if (number != SIGHUP || stops || !relay->under_nohup)
        resign(relay, info, relay->stop_signal);
}

static void on_readable(uv_poll_t *readable, int status, int events)
{
    (void)events;
    CHECK(status == 0);
    const struct relay *relay = readable->data;
    struct signalfd_siginfo info;
    if (read(relay->fd, &info, sizeof info) == sizeof info)
        handle(relay, &info);
}

void relay_start(struct relay *relay, struct runtime *runtime, struct child *const *children)
{
    relay->runtime = runtime;
    relay->children = children;
    CHECK(uv_poll_init(runtime_loop(runtime), &relay->readable, relay->fd) == 0);
    relay->readable.data = relay;
    CHECK(uv_poll_start(&relay->readable, UV_READABLE, on_readable) == 0);
}

void relay_close(struct relay *relay)
{
    (void)close(relay->fd);
}
