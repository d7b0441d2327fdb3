#include "supervise/job.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "base/check.h"

void job_copy_argv(struct job *job, char *const *argv)
{
    while (argv[job->argc])
        job->argc++;
    job->argv = check_alloc(calloc(job->argc + 1, sizeof *job->argv));
    for (size_t i = 0; i < job->argc; i++)
        job->argv[i] = check_alloc(strdup(argv[i]));
}

void job_destroy(struct job *job)
{
    for (char **word = job->argv; *word; word++)
        free(*word);
    free(job->argv);
    free(job);
}

void slot_prepare(struct slot *slot, int64_t epoch)
{
    slot->epoch = epoch;
    slot->stopping = false;
    slot->signals = 0;
    slot->killing = false;
    slot->wait_status = W_EXITCODE(0, SIGKILL); /* unless a keeper lives to say otherwise */
    slot->launch_errno = 0;
    slot->output_size = 0;
}

int job_describe_end(const struct job *job, char *detail, size_t size)
{
    const struct slot *slot = job->slot;
    int status = slot->wait_status;
    if (slot->launch_errno != 0) {
        const char *cause = strerror(slot->launch_errno);
        if (slot->launch_errno == ENOENT && slot->program_exists)
            cause = "its interpreter is missing, or its #! line ends in CRLF";
        (void)snprintf(detail, size, "cannot run %.160s: %s", job->argv[0], cause);
        return slot->launch_errno == ENOENT ? 127 : 126;
    }
    if (slot->cause == END_KEEPER_LOST)
        (void)snprintf(detail, size, "killed because its keeper was lost");
    else if (slot->cause == END_KILLED)
        (void)snprintf(detail, size, "killed at its deadline");
    else if (WIFSIGNALED(status))
        (void)snprintf(detail, size, "ended by signal %d", WTERMSIG(status));
    else
        (void)snprintf(detail, size, "exit status %d", WEXITSTATUS(status));
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
