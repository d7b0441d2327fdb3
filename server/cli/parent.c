#include "cli/parent.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/check.h"
#include "base/text.h"
#include "http/http.h"
#include "log/log.h"
#include "json/json.h"

/* The kernel sends the signal whenever the thread that is our parent ends, and hands us to another
 * thread of that process. The parent's pid changes only when none is left to run any work. */
static void on_wake(uv_signal_t *handle, int signal_number)
{
    (void)signal_number;
    struct parent *parent = handle->data;
    int64_t pid = parent->app->settings->parent;
    if (getppid() == pid)
        return;
    uv_signal_stop(handle);
    log_warn("shutting down: the parent process has died", LOG_NUMBER("pid", pid));
    app_end_services_of(parent->app, (pid_t)pid);
    runtime_shut_down(parent->app->runtime);
}

static bool watch(struct parent *parent, struct error *error)
{
    parent->wake.data = parent;
    CHECK(uv_signal_init(runtime_loop(parent->app->runtime), &parent->wake) == 0);
    CHECK(uv_signal_start(&parent->wake, on_wake, SIGCONT) == 0);
    /* The thread that started this process may have had signals blocked. */
    sigset_t needed;
    sigemptyset(&needed);
    sigaddset(&needed, SIGCONT);
    sigaddset(&needed, SIGTERM);
    sigaddset(&needed, SIGCHLD);
    pthread_sigmask(SIG_UNBLOCK, &needed, NULL);
    CHECK(prctl(PR_SET_PDEATHSIG, SIGCONT) == 0);
    return getppid() == parent->app->settings->parent ||
           error_set(error, ERROR_INVALID,
                     "parent: this process was started by %d, not by %d; a script in between must "
                     "use exec",
                     (int)getppid(), (int)parent->app->settings->parent);
}

static bool open_in(struct parent *parent, const char *base, struct error *error)
{
    if (!text_check_label("TMPDIR", base, PATH_MAX / 2, error))
        return false;
    char folder[PATH_MAX / 2 + sizeof "/pgbaton-XXXXXX"];
    (void)snprintf(folder, sizeof folder, "%s/pgbaton-XXXXXX", base);
    if (!mkdtemp(folder))
        return error_set(error, ERROR_SYSTEM, "%s: %s", base, strerror(errno));
    (void)snprintf(parent->listen, sizeof parent->listen, ADDRESS_UNIX_PREFIX "%s/socket", folder);
    parent->http = http_open(&parent->settings, error);
    if (parent->http)
        (void)snprintf(parent->folder, sizeof parent->folder, "%s", folder);
    else
        (void)rmdir(folder);
    return parent->http != NULL;
}

/* TMPDIR may be missing, or too long for the name of a socket, and a container's /tmp read-only. */
static bool open_socket(struct parent *parent, struct error *error)
{
    const char *const bases[] = {getenv("TMPDIR"), "/tmp", "/dev/shm"};
    for (size_t i = 0; i < COUNT_OF(bases); i++)
        if (bases[i] && bases[i][0] == '/' && open_in(parent, bases[i], error))
            return true;
    return error_prefix(error, "cannot make a socket in TMPDIR, /tmp or /dev/shm");
}

bool parent_attach(struct parent *parent, struct app *app, const char *url, struct error *error)
{
    parent->app = app;
    /* Only this user can open the socket, so it needs neither tokens nor TLS. */
    parent->settings = *app->settings;
    parent->settings.listen = parent->listen;
    parent->settings.advertise = (char *)url;
    parent->settings.tokens = (struct tokens){0};
    parent->settings.tls_cert = NULL;
    if (!watch(parent, error) || !open_socket(parent, error) ||
        !http_start(parent->http, app, error))
        return false;

    cJSON *json = json_object();
    json_add_text(json, "socket", parent->listen + strlen(ADDRESS_UNIX_PREFIX));
    char *line = json_print(json, "\n");
    (void)fputs(line, stdout);
    (void)fflush(stdout);
    free(line);
    return true;
}

void parent_detach(struct parent *parent)
{
    http_close(parent->http);
    if (parent->folder[0])
        (void)rmdir(parent->folder);
}
