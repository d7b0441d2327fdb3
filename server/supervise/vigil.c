#include "supervise/vigil.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/check.h"
#include "base/clock.h"
#include "log/log.h"
#include "store/client.h"
#include "supervise/custody.h"
#include "supervise/keeper.h"
#include "supervise/watch.h"

/* A full server has room again as soon as it has seen the node's own connection close. */
#define FIRST_PAUSE_MS 5
#define LONGEST_PAUSE_MS 250

static void detach(struct board *board)
{
    /* Handlers belong to the node's loop, and an ignored signal would reach the commands. */
    for (int number = 1; number < NSIG; number++)
        (void)signal(number, SIG_DFL);

    bool in_terminal = false;
    struct job *job = NULL;
    TAILQ_FOREACH (job, &board->jobs, link) {
        in_terminal = in_terminal || job->in_terminal;
        job->own_keeper = 0;
        job->orphaned = false;
    }
    /* Out of reach of signals for the node's process group. A command can only join that group from
     * within its session. */
    if (in_terminal)
        (void)setpgid(0, 0);
    else
        (void)setsid();
}

/* Whoever is at the other end of a pipe must not wait for the warden to see it closed. */
static void let_go_of_pipes(void)
{
    watch_silence(STDIN_FILENO);
    watch_silence(STDOUT_FILENO);
}

/* A fork that fails is tried again at the next wake-up, which each beat brings. */
static void fork_keepers(struct board *board)
{
    pid_t self = getpid();
    struct job *job = NULL;
    TAILQ_FOREACH (job, &board->jobs, link) {
        if (job->own_keeper != 0 || job->orphaned)
            continue;
        pid_t pid = fork();
        if (pid == 0)
            keeper_main(board, job, self);
        if (pid < 0)
            return;
        job->own_keeper = pid;
    }
}

/* Stands in for keepers that have died or are overdue. Returns when to look again. */
static int64_t oversee(struct board *board, int64_t limit_ms)
{
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;)
        custody_note(board, pid, status);
    custody_sweep(board, NULL);

    int64_t now_ms = clock_now_ms();
    int64_t wake_at_ms = TIME_NEVER;
    const struct job *job = NULL;
    TAILQ_FOREACH (job, &board->jobs, link) {
        int64_t overdue_at_ms = custody_overdue_at_ms(board, job, 1, limit_ms);
        pid_t holder = job->slot->holder;
        if (now_ms < overdue_at_ms)
            wake_at_ms = time_min(wake_at_ms, overdue_at_ms);
        else if (holder > 0 && holder == job->own_keeper)
            (void)kill(holder, SIGKILL);
        else
            board_wake(holder); /* Killing it would hand its tree to a node that may be frozen. */
    }
    return wake_at_ms;
}

/* The keepers see the node's death for themselves and do the killing. To kill them at once would
 * lose their trees if the warden were the next to die. False if some command cannot be vouched for
 * by `give_up_ms`: one of an earlier warden, whose keeper has died with the node. */
static bool see_commands_dead(struct board *board, struct watch *watch, int64_t give_up_ms)
{
    int64_t died_ms = clock_now_ms();
    const struct job *job = NULL;
    TAILQ_FOREACH (job, &board->jobs, link)
        if (!slot_withdraw(job->slot))
            board_wake(job->slot->holder);
    for (;;) {
        int64_t wake_at_ms = oversee(board, died_ms);
        bool running = false;
        TAILQ_FOREACH (job, &board->jobs, link)
            running = running || job->slot->holder > 0;
        if (!running || clock_now_ms() >= give_up_ms)
            return !running;
        watch_wait(watch, time_min(wake_at_ms, give_up_ms));
    }
}

static void wait_until(struct watch *watch, int64_t at_ms)
{
    while (clock_now_ms() < at_ms)
        watch_wait(watch, at_ms);
}

static bool end_session(const struct board *board, struct error *error)
{
    struct client *client = client_open(&board->store, error);
    if (!client)
        return false;
    client_trust_schema(client);
    char session[24];
    (void)snprintf(session, sizeof session, "%" PRId64, (int64_t)board->shared->session);
    cJSON *request = check_alloc(cJSON_CreateObject());
    check_alloc(cJSON_AddRawToObject(request, "session", session));
    check_alloc(cJSON_AddStringToObject(request, "reason", "crashed"));
    cJSON *reply = client_call(client, "end_session", request, board->lease_ms, error);
    bool ended = reply != NULL;
    cJSON_Delete(reply);
    client_close(client);
    return ended;
}

/* Connecting can hang, also on a lock that a thread of the node held at the fork. */
static void die_after(int64_t wait_ms)
{
    sigset_t only_alarm;
    sigemptyset(&only_alarm);
    sigaddset(&only_alarm, SIGALRM);
    (void)alarm((unsigned)(wait_ms / 1000) + 2);
    (void)sigprocmask(SIG_UNBLOCK, &only_alarm, NULL);
}

/* After one lease the other nodes take over without us. */
static bool settle_estate(struct board *board, struct watch *watch, struct error *error)
{
    int64_t give_up_ms = clock_now_ms() + board->lease_ms;
    if (!see_commands_dead(board, watch, give_up_ms))
        return error_set(error, ERROR_SYSTEM, "a command may still be running");
    let_go_of_pipes();
    wait_until(watch, board->shared->promised_ms);
    die_after(board->lease_ms);
    int64_t pause_ms = FIRST_PAUSE_MS;
    while (board->shared->session != 0 && !end_session(board, error)) {
        int64_t retry_at_ms = clock_now_ms() + pause_ms;
        if (retry_at_ms >= give_up_ms)
            return false;
        wait_until(watch, retry_at_ms);
        pause_ms = time_min(2 * pause_ms, LONGEST_PAUSE_MS);
    }
    return true;
}

void vigil_main(struct board *board)
{
    struct watch watch;
    detach(board);
    watch_open(&watch, "baton-warden", &board->lifeline);
    log_after_fork();
    if (TAILQ_EMPTY(&board->jobs))
        let_go_of_pipes();

    while (!watch.node_gone) {
        board->shared->unanswered = 0;
        int64_t wake_at_ms = oversee(board, TIME_NEVER);
        fork_keepers(board);
        watch_wait(&watch, wake_at_ms);
    }

    struct error error = {0};
    if (settle_estate(board, &watch, &error))
        log_warn("node died; the warden has freed its groups", LOG_TEXT("id", board->id));
    else
        log_error("node died; its groups move when its lease runs out", LOG_TEXT("id", board->id),
                  LOG_TEXT("error", error.text));
    _exit(EXIT_SUCCESS);
}
