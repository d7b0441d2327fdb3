#include "http/route.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/text.h"
#include "http/routes/handlers.h"

#define QUERY(...) .parameters = ((const char *const[]){__VA_ARGS__, NULL})

/* The most frequent come first. */
static const struct route routes[] = {
    {"GET", "/groups/{group}/leader", handle_leader, .access = ACCESS_READ, .work = WORK_STATUS},
    {"GET", "/groups/{group}/is-leader", handle_is_leader, .access = ACCESS_PROBE,
     .work = WORK_STATUS},
    {"OPTIONS", "/groups/{group}/is-leader", handle_is_leader, .access = ACCESS_PROBE,
     .work = WORK_STATUS},
    {"POST", "/groups/{group}/tuples", handle_upload, ACCESS_ADMIN, ROUTE_BODY_UPLOAD,
     QUERY("timeout"), .work = WORK_UPLOAD},
    {"PUT", "/groups/{group}/services/{service}", handle_service_call, ACCESS_ADMIN,
     .body = ROUTE_BODY_JSON, .work = WORK_SERVICE},
    {"DELETE", "/groups/{group}/services/{service}", handle_service_delete, ACCESS_ADMIN,
     QUERY("instance"), .work = WORK_SERVICE},
    {"GET", "/groups/{group}/tuples", handle_tuples, ACCESS_READ,
     QUERY("from", "after", "digest", "age", "order", "epoch", "position", "keepalive", "lossy")},
    {"GET", "/groups/{group}/stream", handle_stream, ACCESS_EVENTS,
     QUERY("from", "after", "digest", "age", "order", "epoch", "position", "keepalive", "lossy",
           "follow")},
    {"GET", "/groups/{group}/ports/out", handle_port_out, ACCESS_READ,
     QUERY("from", "keepalive", "lossy")},
    {"GET", "/groups/{group}/ports/when-leader", handle_port_when_leader, ACCESS_READ,
     QUERY("keepalive", "lossy")},
    {"GET", "/groups/{group}/ports/when-not-leader", handle_port_when_not_leader, ACCESS_READ,
     QUERY("keepalive", "lossy")},
    {"GET", "/groups/{group}/ports/control", handle_port_control, ACCESS_READ, QUERY("keepalive")},
    {"PUT", "/groups/{group}/candidate", handle_join, ACCESS_ADMIN, .body = ROUTE_BODY_JSON},
    {"DELETE", "/groups/{group}/candidate", handle_leave, .access = ACCESS_ADMIN},
    {"POST", "/groups/{group}/handover", handle_handover, ACCESS_ADMIN, ROUTE_BODY_JSON,
     QUERY("timeout")},
    {"GET", "/groups/{group}/history", handle_history, .access = ACCESS_READ},
    {"GET", "/groups/{group}", handle_group, .access = ACCESS_READ},
    {"GET", "/groups", handle_groups, ACCESS_READ,
     QUERY("after", "limit", "search", "leaderless", "count", "skip", "local")},
    {"DELETE", "/groups/{group}", handle_forget, ACCESS_ADMIN, QUERY("journal")},
    {"PUT", "/groups/{group}/pin", handle_pin, ACCESS_ADMIN, ROUTE_BODY_JSON, QUERY("timeout")},
    {"DELETE", "/groups/{group}/pin", handle_unpin, .access = ACCESS_ADMIN},
    {"POST", "/rebalance", handle_rebalance, ACCESS_ADMIN, ROUTE_BODY_JSON,
     QUERY("dry_run", "timeout")},
    {"GET", "/node", handle_node, .access = ACCESS_SIGN_IN},
    {"GET", "/nodes", handle_nodes, .access = ACCESS_READ},
    {"GET", "/nodes/{node}/drain", handle_drain_preview, .access = ACCESS_READ},
    {"PUT", "/nodes/{node}/drain", handle_drain, .access = ACCESS_ADMIN},
    {"DELETE", "/nodes/{node}/drain", handle_undrain, .access = ACCESS_ADMIN},
    {"POST", "/confirmations", handle_confirmation, ACCESS_NODE, QUERY("asker", "witness"),
     .work = WORK_WITNESS},
    {"GET", "/healthz", handle_health, .access = ACCESS_PROBE, .work = WORK_STATUS},
    {"GET", "/readyz", handle_ready, .access = ACCESS_PROBE, .work = WORK_STATUS},
    {"GET", "/metrics", handle_metrics, .access = ACCESS_METRICS, .work = WORK_LONG_REPLY},
    {"GET", "/openapi.json", handle_openapi, .access = ACCESS_PAGE},
};

/* Serves whichever paths web_file_exists() for. */
static const struct route web_route = {"GET", "/", handle_web_file, .access = ACCESS_PAGE};

static bool matches(const char *pattern, const char *path)
{
    while (*pattern) {
        if (*pattern == '{') {
            pattern = strchrnul(pattern, '/');
            path = strchrnul(path, '/');
        } else if (*pattern++ != *path++) {
            return false;
        }
    }
    return *path == '\0';
}

static bool serves(const struct route *route, const char *method)
{
    return strcmp(route->method, strcmp(method, "HEAD") == 0 ? "GET" : method) == 0;
}

const struct route *route_find(const char *method, const char *path)
{
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (matches(routes[i].pattern, path) && serves(&routes[i], method))
            return &routes[i];
    return serves(&web_route, method) && web_file_exists(path) ? &web_route : NULL;
}

void route_methods(const char *path, char methods[static REQUEST_METHODS_SIZE])
{
    static const char *const all[] = {"GET", "HEAD", "OPTIONS", "POST", "PUT", "DELETE"};
    size_t size = 0;
    methods[0] = '\0';
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        if (route_find(all[i], path))
            size += (size_t)snprintf(methods + size, REQUEST_METHODS_SIZE - size, "%s%s",
                                     size ? ", " : "", all[i]);
    }
}

/* `placeholder` and `segment` each end at the next '/'. */
static bool read_name(struct request *request, const char *placeholder, const char *segment,
                      struct error *error)
{
    bool is_group = strncmp(placeholder, "{group}", strlen("{group}")) == 0;
    bool is_node = strncmp(placeholder, "{node}", strlen("{node}")) == 0;
    const char *what = is_group ? "the group name" : is_node ? "the node name" : "the service name";
    char *name = check_alloc(strndup(segment, strcspn(segment, "/")));
    size_t size = 0;
    bool valid = url_decode(name, &size, error) &&
                 (strlen(name) == size ||
                  error_set(error, ERROR_INVALID, "%s has a control character", what)) &&
                 text_check_name(what, name, error);
    if (valid)
        memcpy(is_group ? request->group : request->name, name, size + 1);
    free(name);
    return valid;
}

bool route_read_url(struct request *request, struct error *error)
{
    const struct route *route = request->route;
    /* Links to a page gather parameters that are not meant for the server. */
    if (route == &web_route)
        return true;
    const char *segment = request->path;
    for (const char *part = route->pattern; *part; part = strchrnul(part, '/')) {
        part++;
        segment++;
        if (*part == '{' && !read_name(request, part, segment, error))
            return false;
        segment = strchrnul(segment, '/');
    }
    return !request->raw_query ||
           url_parse_query(&request->query, request->raw_query + 1, route->parameters, error);
}
