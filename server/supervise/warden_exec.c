#include "supervise/warden_exec.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/check.h"

static void write_text(FILE *file, const char *text)
{
    (void)fprintf(file, "%s%c", text ? text : "", '\0');
}

/* Both sides are the same program, so each struct goes as its bytes, and its texts follow it. */
static bool write_supervision(FILE *file, const struct supervision *supervision)
{
    (void)fwrite(supervision, sizeof *supervision, 1, file);
    write_text(file, supervision->id);
    write_text(file, supervision->store.db);
    write_text(file, supervision->store.schema);
    write_text(file, supervision->store.path);
    const struct job *job = NULL;
    TAILQ_FOREACH (job, &supervision->jobs, link) {
        (void)fwrite(job, sizeof *job, 1, file);
        write_text(file, job->group);
        for (size_t i = 0; i < job->argc; i++)
            write_text(file, job->argv[i]);
    }
    return !ferror(file) && fseek(file, 0, SEEK_SET) == 0;
}

static int spawn(const struct supervision *supervision, int setup_fd, pid_t *pid)
{
    /* Duplicating a descriptor onto itself lets it survive exec(). */
    const int passed[] = {setup_fd, supervision->shared_fd, supervision->node_pipe,
                          supervision->inheritance};
    posix_spawn_file_actions_t actions;
    CHECK(posix_spawn_file_actions_init(&actions) == 0);
    for (size_t i = 0; i < COUNT_OF(passed); i++)
        CHECK(posix_spawn_file_actions_adddup2(&actions, passed[i], passed[i]) == 0);

    /* The warden leaves the node's process group, so that signals for that group miss it. It stays
     * in the session if a command has to join that group, which is possible only from within. */
    short flags = POSIX_SPAWN_SETSID;
    const struct job *job = NULL;
    TAILQ_FOREACH (job, &supervision->jobs, link)
        if (job->in_terminal)
            flags = POSIX_SPAWN_SETPGROUP;

    /* An ignored signal would stay ignored in the commands. sigfillset() would leave out the two
     * that glibc reserves, which posix_spawn() then sets to be ignored. */
    sigset_t all;
    memset(&all, 0xff, sizeof all);
    posix_spawnattr_t attributes;
    CHECK(posix_spawnattr_init(&attributes) == 0);
    (void)posix_spawnattr_setsigmask(&attributes, &all);
    (void)posix_spawnattr_setsigdefault(&attributes, &all);
    (void)posix_spawnattr_setflags(&attributes,
                                   (short)(flags | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF));

    char number[16];
    (void)snprintf(number, sizeof number, "%d", setup_fd);
    char *argv[] = {WARDEN_NAME, number, NULL};
    /* This link leads to the running program even after an upgrade has replaced its file. */
    int failure = posix_spawn(pid, "/proc/self/exe", &actions, &attributes, argv, environ);
    (void)posix_spawn_file_actions_destroy(&actions);
    (void)posix_spawnattr_destroy(&attributes);
    return failure;
}

int warden_exec_spawn(const struct supervision *supervision, pid_t *pid)
{
    int fd = memfd_create("baton-setup", MFD_CLOEXEC);
    if (fd < 0)
        return errno;
    FILE *file = check_alloc(fdopen(fd, "w"));
    int failure = write_supervision(file, supervision) ? spawn(supervision, fd, pid) : errno;
    (void)fclose(file);
    return failure;
}

static void exit_unless(bool condition)
{
    if (!condition)
        _exit(EXIT_FAILURE); /* The node logs it. */
}

static char *read_text(FILE *file)
{
    char *text = NULL;
    size_t capacity = 0;
    exit_unless(getdelim(&text, &capacity, '\0', file) > 0);
    return text;
}

void warden_exec_receive(struct supervision *supervision, const char *argument)
{
    FILE *file = fdopen((int)strtol(argument, NULL, 10), "r");
    exit_unless(file && fread(supervision, sizeof *supervision, 1, file) == 1 &&
                shared_state_map(supervision));
    supervision->id = read_text(file);
    supervision->store.db = read_text(file);
    supervision->store.schema = read_text(file);
    supervision->store.path = read_text(file);
    TAILQ_INIT(&supervision->jobs);
    for (size_t n = 0; n < supervision->job_count; n++) {
        struct job *job = check_alloc(malloc(sizeof *job));
        exit_unless(fread(job, sizeof *job, 1, file) == 1);
        job->slot = &supervision->shared->slots[n];
        job->own_keeper = 0;
        job->orphaned = false;
        job->group = read_text(file);
        job->argv = check_alloc(calloc(job->argc + 1, sizeof *job->argv));
        for (size_t i = 0; i < job->argc; i++)
            job->argv[i] = read_text(file);
        TAILQ_INSERT_TAIL(&supervision->jobs, job, link);
    }
    (void)fclose(file);
}
