#include "cli/running_node.h"

#include "http/http.h"
#include "log/log.h"

bool running_node_open(struct running_node *node, const struct settings *settings,
                       struct error *error)
{
    if (settings->listen && !(node->http = http_open(settings, error)))
        return false;
    const char *url = node->http ? http_url(node->http) : NULL;
    if (!app_open(&node->app, settings, url, error))
        return false;
    runtime_on_reload(node->app.runtime, running_node_reload, node);
    return (!node->http || http_start(node->http, &node->app, error)) &&
           (settings->parent == 0 || parent_attach(&node->parent, &node->app, url, error));
}

void running_node_close(struct running_node *node)
{
    parent_detach(&node->parent);
    http_close(node->http);
    app_close(&node->app);
}

void running_node_reload(void *node)
{
    const struct running_node *running = node;
    if (http_has_files_to_reload(running->app.settings))
        http_reload(running->http);
    else
        log_info("nothing to reload: SIGHUP reads only token files and the TLS certificate again");
}
