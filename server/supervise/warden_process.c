/* The warden process itself. warden.c and warden_monitor.c are the node's side of it. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "log/log.h"
#include "store/client.h"
#include "store/heir.h"
#include "supervise/helper_loop.h"
#include "supervise/keeper.h"
#include "supervise/orphans.h"
#include "supervise/warden.h"
#include "supervise/warden_exec.h"
#include "json/json.h"

/* A full server has room again as soon as it has seen the node's own connection close. */
#define FIRST_PAUSE_MS 5
#define LONGEST_PAUSE_MS 250
/* For the takeover that the node's own connection begins, before a login competes with it. */
#define HEAD_START_MS 30

/* Whoever is at the other end of a pipe must not wait for the warden to see it closed. */
static void release_stdin_and_stdout(void)
{
    redirect_to_null(STDIN_FILENO);
    redirect_to_null(STDOUT_FILENO);
}

/* A fork that fails is tried again at the next wake-up, which each beat brings. */
static void fork_keepers(struct supervision *supervision)
{
    pid_t self = getpid();
    struct job *job = NULL;
    TAILQ_FOREACH (job, &supervision->jobs, link) {
        if (job->own_keeper != 0 || job->orphaned)
            continue;
        pid_t pid = fork();
        if (pid == 0)
            keeper_main(supervision, job, self);
        if (pid < 0)
            return;
        job->own_keeper = pid;
    }
}

/* Does the killing for keepers that have died or are overdue. Returns when to check again. */
static int64_t check_keepers(struct supervision *supervision, int64_t limit_ms)
{
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;)
        orphans_note_child(supervision, pid, status);
    orphans_kill(supervision, NULL);

    int64_t now_ms = clock_now_ms();
    int64_t wake_at_ms = TIME_NEVER;
    const struct job *job = NULL;
    TAILQ_FOREACH (job, &supervision->jobs, link) {
        int64_t overdue_at_ms = job_overdue_at_ms(supervision, job, 1, limit_ms);
        pid_t owner = job->slot->owner;
        if (now_ms < overdue_at_ms)
            wake_at_ms = time_min(wake_at_ms, overdue_at_ms);
        else if (owner > 0 && owner == job->own_keeper)
            (void)kill(owner, SIGKILL);
        else
            wake_process(owner); /* Killing it would hand its tree to a node that may be frozen. */
    }
    return wake_at_ms;
}

/* The keepers see the node's death for themselves and do the killing. To kill them at once would
 * lose their trees if the warden were the next to die. False if a command may still run at
 * `give_up_ms`, as when the keeper of an earlier warden has died together with the node. */
static bool wait_for_commands_to_die(struct supervision *supervision, struct helper_loop *loop,
                                     int64_t give_up_ms)
{
    int64_t died_ms = clock_now_ms();
    const struct job *job = NULL;
    TAILQ_FOREACH (job, &supervision->jobs, link)
        if (!slot_withdraw(job->slot))
            wake_process(job->slot->owner);
    for (;;) {
        int64_t wake_at_ms = check_keepers(supervision, died_ms);
        bool running = false;
        TAILQ_FOREACH (job, &supervision->jobs, link)
            running = running || (job->slot->owner > 0 && !job->is_probe);
        if (!running || clock_now_ms() >= give_up_ms)
            return !running;
        helper_loop_wait(loop, time_min(wake_at_ms, give_up_ms));
    }
}

static void wait_until(struct helper_loop *loop, int64_t at_ms)
{
    while (clock_now_ms() < at_ms)
        helper_loop_wait(loop, at_ms);
}

/* The quick way, which also hands the groups on. False if there was no connection to inherit. */
static bool try_close_session(const struct supervision *supervision, struct helper_loop *loop)
{
    cJSON *request = json_object();
    json_add_integer(request, "target", supervision->shared->session);
    json_add_integer(request, "server", supervision->shared->server);
    json_add_integer(request, "lease_ms", supervision->lease_ms);
    json_add_text(request, "reason", "crashed");
    json_add(request, "brief", cJSON_CreateTrue());
    int socket = heir_call(supervision->inheritance, &supervision->store, "close_session", request,
                           supervision->lease_ms);
    if (socket < 0)
        return false;
    wait_until(loop, clock_now_ms() + HEAD_START_MS);
    (void)close(socket);
    return true;
}

/* The sure way, on a connection of the warden's own. */
static bool end_session(const struct supervision *supervision, int64_t stopped_ms,
                        struct error *error)
{
    struct client *client = client_open(&supervision->store, error);
    if (!client)
        return false;
    client_trust_schema(client);
    cJSON *request = json_object();
    json_add_integer(request, "session", supervision->shared->session);
    json_add_text(request, "reason", "crashed");
    json_add_integer(request, "stopped_ms", clock_now_ms() - stopped_ms);
    cJSON *reply = client_call(client, "end_session", request, supervision->lease_ms, error);
    bool ended = reply != NULL;
    cJSON_Delete(reply);
    client_close(client);
    return ended;
}

/* Connecting can hang, and a warden must not outlive its node for long. */
static void die_after(int64_t wait_ms)
{
    sigset_t only_alarm;
    sigemptyset(&only_alarm);
    sigaddset(&only_alarm, SIGALRM);
    (void)alarm((unsigned)(wait_ms / 1000) + 2);
    (void)sigprocmask(SIG_UNBLOCK, &only_alarm, NULL);
}

/* Ends the session once no work of the node can be running. It gives up after one lease, when the
 * other nodes take over anyway. */
static bool clean_up_after_node(struct supervision *supervision, struct helper_loop *loop,
                                struct error *error)
{
    int64_t give_up_ms = clock_now_ms() + supervision->lease_ms;
    if (!wait_for_commands_to_die(supervision, loop, give_up_ms))
        return error_set(error, ERROR_SYSTEM, "a command may still be running");
    release_stdin_and_stdout();
    wait_until(loop, supervision->shared->promised_ms);
    die_after(supervision->lease_ms);
    int64_t stopped_ms = clock_now_ms();
    bool tried = try_close_session(supervision, loop);
    int64_t pause_ms = FIRST_PAUSE_MS;
    while (!end_session(supervision, stopped_ms, error)) {
        int64_t retry_at_ms = clock_now_ms() + pause_ms;
        if (retry_at_ms >= give_up_ms)
            return tried ? error_prefix(error, "cannot tell whether they have moved already")
                         : false;
        wait_until(loop, retry_at_ms);
        pause_ms = time_min(2 * pause_ms, LONGEST_PAUSE_MS);
    }
    return true;
}

static _Noreturn void run_warden(struct supervision *supervision)
{
    /* If the node has died while this process was starting, the first wait returns at once. */
    struct helper_loop loop;
    helper_loop_open(&loop, WARDEN_NAME, &supervision->node_pipe, &supervision->inheritance);
    log_configure(supervision->log_format, supervision->log_level);
    if (TAILQ_EMPTY(&supervision->jobs))
        release_stdin_and_stdout();

    while (!loop.node_gone) {
        supervision->shared->unanswered = 0;
        int64_t wake_at_ms = check_keepers(supervision, TIME_NEVER);
        fork_keepers(supervision);
        helper_loop_wait(&loop, wake_at_ms);
    }

    if (supervision->shared->session == 0)
        _exit(EXIT_SUCCESS); /* Without a session the node has never led. */
    struct error error = {0};
    if (clean_up_after_node(supervision, &loop, &error))
        log_warn("node died; the warden has freed its groups", LOG_TEXT("id", supervision->id));
    else
        log_error("node died; its groups move when its lease runs out",
                  LOG_TEXT("id", supervision->id), LOG_TEXT("error", error.text));
    log_flush();
    _exit(EXIT_SUCCESS);
}

void warden_process_main(int argc, char **argv)
{
    if (argc != 2 || strcmp(argv[0], WARDEN_NAME) != 0)
        return;
    struct supervision supervision;
    warden_exec_receive(&supervision, argv[1]);
    run_warden(&supervision);
}
