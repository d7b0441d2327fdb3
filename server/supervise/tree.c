#include "supervise/tree.h"

#include <dirent.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/check.h"

void pids_add(struct pids *pids, pid_t pid)
{
    if (pids->count == pids->capacity) {
        pids->capacity = pids->capacity * 2 + 16;
        pids->items = check_alloc(reallocarray(pids->items, pids->capacity, sizeof pid));
    }
    pids->items[pids->count++] = pid;
}

static bool pids_contain(const struct pids *pids, pid_t pid)
{
    for (size_t i = 0; i < pids->count; i++)
        if (pids->items[i] == pid)
            return true;
    return false;
}

void pids_remove(struct pids *pids, pid_t pid)
{
    for (size_t i = 0; i < pids->count; i++) {
        if (pids->items[i] == pid) {
            pids->items[i] = pids->items[--pids->count];
            return;
        }
    }
}

bool tree_is_child(pid_t pid)
{
    siginfo_t unused;
    return pid > 0 && waitid(P_PID, (id_t)pid, &unused, WEXITED | WNOHANG | WNOWAIT) == 0;
}

bool tree_check(struct error *error)
{
    char self[16] = "";
    if (readlink("/proc/self", self, sizeof self - 1) < 0 || strtol(self, NULL, 10) != getpid())
        return error_set(error, ERROR_SYSTEM,
                         "cannot supervise a command: mount /proc for this pid namespace");
    if (access("/proc/thread-self/children", R_OK) != 0)
        return error_set(error, ERROR_SYSTEM,
                         "cannot supervise a command: this kernel lacks CONFIG_PROC_CHILDREN");
    return true;
}

static bool add_listed(struct pids *pids, const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char word[16];
    while (fscanf(file, "%15s", word) == 1) {
        long pid = strtol(word, NULL, 10);
        if (pid > 0)
            pids_add(pids, (pid_t)pid);
    }
    (void)fclose(file);
    return true;
}

bool tree_add_children(struct pids *pids, pid_t parent)
{
    char path[64 + NAME_MAX];
    (void)snprintf(path, sizeof path, "/proc/%d/task", parent);
    DIR *threads = opendir(path);
    if (!threads)
        return false;
    bool listed = false;
    for (const struct dirent *thread = readdir(threads); thread; thread = readdir(threads)) {
        if (thread->d_name[0] == '.')
            continue;
        (void)snprintf(path, sizeof path, "/proc/%d/task/%s/children", parent, thread->d_name);
        if (add_listed(pids, path))
            listed = true;
    }
    (void)closedir(threads);
    return listed;
}

void tree_signal(int signal_number, pid_t group, pid_t already_signalled)
{
    /* The list is complete before the first signal, so what a handler starts to clean up is left
     * alone. A process group is signalled in one step, which no fork can slip past. */
    struct pids all = {0};
    (void)tree_add_children(&all, getpid());
    for (size_t i = 0; i < all.count; i++)
        (void)tree_add_children(&all, all.items[i]);
    if (group != 0)
        (void)kill(-group, signal_number);
    for (size_t i = 0; i < all.count; i++) {
        pid_t member_of = getpgid(all.items[i]);
        if (member_of < 0)
            continue; /* It has been reaped, so its number is no longer ours. */
        if (member_of != group && member_of != already_signalled)
            (void)kill(all.items[i], signal_number);
        /* A stopped process would not see its signal. */
        (void)kill(all.items[i], SIGCONT);
    }
    free(all.items);
}

bool tree_kill(const struct pids *spared)
{
    struct pids all = {0};
    bool listed = tree_add_children(&all, getpid());
    size_t children = all.count;
    bool found = false;
    for (size_t i = 0; i < all.count; i++) {
        if (i < children && spared && pids_contain(spared, all.items[i]))
            continue;
        /* Parents go first: then none reacts to the death of a child, or reaps it and so frees
         * its pid for a stranger. */
        (void)kill(all.items[i], SIGKILL);
        (void)tree_add_children(&all, all.items[i]);
        found = true;
    }
    free(all.items);
    return listed && !found;
}
