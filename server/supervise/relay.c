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

bool relay_open(struct relay *relay, struct error *error)
{
    static const int relayed[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(relayed); i++)
        sigaddset(&set, relayed[i]);
    struct sigaction hangup;
    CHECK(sigaction(SIGHUP, NULL, &hangup) == 0);
    CHECK(pthread_sigmask(SIG_BLOCK, &set, NULL) == 0);

    /* Not libuv's signals: they do not say who sent one. */
    *relay = (struct relay){
        .fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC),
        .under_nohup = hangup.sa_handler == SIG_IGN,
    };
    if (relay->fd < 0)
        return error_set(error, ERROR_SYSTEM, "cannot watch signals: %s", strerror(errno));
    relay->in_terminal = !relay->under_nohup && has_terminal();
    return true;
}

static void resign(const struct relay *relay, const struct signalfd_siginfo *info, int stop_signal)
{
    /* Ctrl-C has reached the command too, and many programs take a second one as "abort". */
    bool typed = stop_signal == SIGINT && relay->in_terminal && info->ssi_code == SI_KERNEL;
    bool again = runtime_is_shutting_down(relay->runtime);
    log_info(again ? "still stopping the command" : "shutting down",
             LOG_TEXT("signal", sigabbrev_np((int)info->ssi_signo)));
    if (!again || stop_signal == SIGKILL)
        child_set_stop_signal(relay->child, stop_signal, typed);
    runtime_shut_down(relay->runtime);
}

static void handle(const struct relay *relay, const struct signalfd_siginfo *info)
{
    int number = (int)info->ssi_signo;
    if (number == SIGUSR1 || number == SIGUSR2)
        child_signal(relay->child, number);
    else if (number == SIGQUIT)
        resign(relay, info, SIGKILL);
    else if (number != SIGHUP)
        resign(relay, info, number);
    else if (relay->on_hangup)
        relay->on_hangup(relay->user);
    else if (!relay->under_nohup)
        resign(relay, info, SIGTERM);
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

void relay_start(struct relay *relay, struct runtime *runtime, struct child *child)
{
    relay->runtime = runtime;
    relay->child = child;
    CHECK(uv_poll_init(runtime_loop(runtime), &relay->readable, relay->fd) == 0);
    relay->readable.data = relay;
    CHECK(uv_poll_start(&relay->readable, UV_READABLE, on_readable) == 0);
}

void relay_close(struct relay *relay)
{
    (void)close(relay->fd);
}
