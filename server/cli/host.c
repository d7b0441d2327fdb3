#include "cli/host.h"

#include "feed/feed.h"
#include "http/http.h"
#include "log/log.h"
#include "supervise/remote.h"
#include "supervise/warden.h"

static void on_reload(void *user, int signal_number)
{
    (void)signal_number;
    host_reload(user);
}

static bool start_parts(struct host *host, const struct settings *settings, struct error *error)
{
    bool listens = settings->listen != NULL;
    if (listens) {
        host->http = http_open(settings, error);
        if (host->http == NULL)
            return false;
    }
    host->runtime = runtime_new(settings, listens ? http_url(host->http) : NULL, listens, error);
    host->warden = host->runtime == NULL ? NULL : warden_new(host->runtime, error);
    if (host->warden == NULL)
        return false;
    host->feeds = feeds_new(runtime_loop(host->runtime), settings->memory_bytes);
    runtime_on_reload(host->runtime, on_reload, host);
    if (!listens)
        return true;
    host->remotes = remotes_new(host->runtime, host->warden);
    if (!http_start(host->http, host->runtime, host->feeds, host->remotes, error))
        return false;
    log_info("listening", LOG_TEXT("address", http_address(host->http)),
             LOG_TEXT("url", http_url(host->http)));
    return true;
}

bool host_open(struct host *host, const struct settings *settings, struct error *error)
{
    *host = (struct host){0};
    if (!start_parts(host, settings, error)) {
        host_close(host);
        return false;
    }
    return true;
}

void host_close(struct host *host)
{
    http_close(host->http);
    remotes_free(host->remotes);
    if (host->feeds != NULL)
        feeds_free(host->feeds);
    warden_free(host->warden);
    runtime_free(host->runtime);
    *host = (struct host){0};
}

void host_reload(struct host *host)
{
    struct error error;
    if (host->http == NULL || runtime_settings(host->runtime)->tls_cert == NULL) {
        log_info("nothing to reload: SIGHUP reads only the TLS certificate again");
    } else if (http_reload_tls(host->http, &error)) {
        log_info("certificate reloaded");
    } else {
        log_error("cannot reload the certificate; keeping the old one",
                  LOG_TEXT("reason", error.text));
    }
}
