#include "supervise/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/check.h"
#include "base/clock.h"
#include "supervise/helper_loop.h"
#include "supervise/tree.h"

struct keeper {
    const struct supervision *supervision;
    const struct job *job;
    struct helper_loop loop;
    pid_t self;
    int output; /* of a probe: the end for writing of the pipe whose other end is `loop.input` */

    /* Parts of the environment. */
    char epoch_variable[48];
    char variables[SLOT_VARIABLES][SLOT_VARIABLE_SIZE];
};

/* One run of the command, from its start until its last descendant is dead. */
struct run {
    pid_t command; /* 0 once reaped */
    enum end_cause cause;
    bool stop_seen;
    int last_signal;
    int64_t leftovers_until_ms;
};

static void set_environment(struct keeper *keeper)
{
    const struct supervision *supervision = keeper->supervision;
    const char *const variables[][2] = {
        {"PGBATON_GROUP", keeper->job->group},
        {"PGBATON_ID", supervision->id},
        {"PGBATON_PATH", supervision->store.path},
        {"PGBATON_SCHEMA", supervision->store.schema},
    };
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        CHECK(setenv(variables[i][0], variables[i][1], 1) == 0);
}

/* Runs after vfork(), so it makes system calls only. */
static _Noreturn void become_command(const struct keeper *keeper)
{
    const struct job *job = keeper->job;
    /* Only the terminal's foreground job may read it, and gets its Ctrl-C and Ctrl-Z. */
    if (job->in_terminal)
        (void)setpgid(0, keeper->supervision->node_group);
    else
        (void)setsid();
    if (!job->keeps_stdin)
        redirect_to_null(STDIN_FILENO);
    if (job->is_probe) {
        (void)dup2(keeper->output, STDOUT_FILENO);
        (void)dup2(keeper->output, STDERR_FILENO);
    }
    /* The last resort, for when node, warden and keeper are all killed at once. */
    (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() == keeper->self) {
        sigset_t none;
        sigemptyset(&none);
        (void)sigprocmask(SIG_SETMASK, &none, NULL);
        execvp(job->argv[0], job->argv);
        job->slot->launch_errno = errno;
        job->slot->program_exists = strchr(job->argv[0], '/') && access(job->argv[0], F_OK) == 0;
    }
    _exit(EXIT_FAILURE);
}

static pid_t launch(struct keeper *keeper)
{
    (void)snprintf(keeper->epoch_variable, sizeof keeper->epoch_variable, "PGBATON_EPOCH=%" PRId64,
                   (int64_t)keeper->job->slot->epoch);
    CHECK(putenv(keeper->epoch_variable) == 0);
    memcpy(keeper->variables, keeper->job->slot->variables, sizeof keeper->variables);
    for (size_t i = 0; i < SLOT_VARIABLES; i++)
        CHECK(keeper->variables[i][0] == '\0' || putenv(keeper->variables[i]) == 0);
    /* fork() would copy the page tables of dozens of libraries, and posix_spawn() cannot ask for a
     * signal at the parent's death. */
    pid_t pid = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (pid == 0)
        become_command(keeper); // NOLINT(clang-analyzer-unix.Vfork)
    if (pid < 0)
        keeper->job->slot->launch_errno = errno;
    return pid < 0 ? 0 : pid;
}

static void open_output(struct keeper *keeper)
{
    int ends[2];
    CHECK(pipe2(ends, O_CLOEXEC) == 0 && fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0);
    keeper->loop.input = ends[0];
    keeper->output = ends[1];
}

/* Keeps the end of what a probe writes. It reads once, so that endless output cannot keep the
 * keeper from its deadline. False if there was nothing. */
static bool read_output(const struct keeper *keeper)
{
    if (!keeper->job->is_probe)
        return false;
    struct slot *slot = keeper->job->slot;
    char bytes[16384];
    size_t size = slot->output_size;
    memcpy(bytes, slot->output, size);
    ssize_t count = read(keeper->loop.input, bytes + size, sizeof bytes - size);
    if (count <= 0)
        return false;
    size += (size_t)count;
    size_t kept = size < sizeof slot->output ? size : sizeof slot->output;
    memcpy(slot->output, bytes + size - kept, kept);
    slot->output_size = kept;
    return true;
}

/* False when no descendant is left. */
static bool reap(const struct job *job, struct run *run)
{
    for (;;) {
        int status = 0;
        pid_t pid = waitpid(-1, &status, WNOHANG | __WALL);
        if (pid <= 0)
            return pid == 0;
        if (pid != run->command)
            continue;
        run->command = 0;
        run->leftovers_until_ms = clock_now_ms() + job->stop_timeout_ms;
        job->slot->wait_status = status;
        if (job->slot->killing)
            run->cause = END_KILLED;
        else
            run->cause = job->slot->stopping ? END_STOPPED : END_BY_ITSELF;
    }
}

/* The number of a process group is ours only while its leader has not been reaped. */
static pid_t own_group(const struct job *job, const struct run *run)
{
    return job->in_terminal ? 0 : run->command;
}

static void pass_on_signals(const struct keeper *keeper, struct run *run)
{
    const struct job *job = keeper->job;
    struct slot *slot = job->slot;
    uint32_t signals = atomic_exchange(&slot->signals, 0);
    for (unsigned number = 1; number < 32 && run->command != 0; number++)
        if (signals & (1U << number))
            (void)kill(run->command, (int)number);

    int stop_signal = 0;
    if (slot->stopping && !run->stop_seen) {
        run->stop_seen = true;
        stop_signal = slot->stop_signal;
    }
    if (run->command == 0)
        stop_signal = SIGTERM;
    if (stop_signal != 0 && run->command != 0 && job->stops_alone) {
        if (!slot->typed)
            (void)kill(run->command, stop_signal);
        wake_process(run->command);
    } else if (stop_signal != 0 && stop_signal != run->last_signal) {
        run->last_signal = stop_signal;
        bool typed = run->command != 0 && slot->typed;
        tree_signal(stop_signal, own_group(job, run), typed ? keeper->supervision->node_group : 0);
    }
}

static enum end_cause run_command(struct keeper *keeper)
{
    const struct job *job = keeper->job;
    struct slot *slot = job->slot;
    if (clock_now_ms() >= slot->kill_at_ms)
        return END_KILLED;

    struct run run = {.command = launch(keeper), .leftovers_until_ms = TIME_NEVER};
    while (reap(job, &run)) {
        int64_t kill_at_ms = time_min(slot->kill_at_ms, run.leftovers_until_ms);
        if (keeper->loop.node_gone || clock_now_ms() >= kill_at_ms)
            slot->killing = true;
        if (slot->killing) {
            if (own_group(job, &run) != 0)
                (void)kill(-run.command, SIGKILL);
            (void)tree_kill(NULL);
            kill_at_ms = TIME_NEVER;
        } else {
            pass_on_signals(keeper, &run);
        }
        helper_loop_wait(&keeper->loop, kill_at_ms);
        (void)read_output(keeper);
    }
    while (read_output(keeper))
        continue;
    return run.cause;
}

void keeper_main(struct supervision *supervision, const struct job *job, pid_t warden)
{
    struct keeper keeper = {.supervision = supervision, .job = job, .self = getpid()};
    helper_loop_open(&keeper.loop, "baton-keeper", &supervision->node_pipe, NULL);
    (void)setpgid(0, 0);
    (void)setrlimit(RLIMIT_NOFILE, &supervision->open_files);
    set_environment(&keeper);
    if (job->is_probe)
        open_output(&keeper);

    struct slot *slot = job->slot;
    if (getppid() == warden)
        slot->keeper = keeper.self;
    while (!keeper.loop.node_gone && getppid() == warden) {
        pid_t wanted = SLOT_WANTED;
        if (atomic_compare_exchange_strong(&slot->owner, &wanted, keeper.self))
            slot_end(supervision, slot, run_command(&keeper));
        else
            helper_loop_wait(&keeper.loop, TIME_NEVER);
    }
    _exit(EXIT_SUCCESS);
}
