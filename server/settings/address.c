#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/limits.h"
#include "base/text.h"
#include "settings/settings.h"

static bool parse_path(const char *path, struct address *address, struct error *error)
{
    size_t longest = sizeof((struct sockaddr_un){0}).sun_path - 1;
    *address = (struct address){.path = path};
    return (path[0] != '\0' && strlen(path) <= longest) ||
           error_set(error, ERROR_INVALID, "the path of a Unix socket has 1 to %zu bytes", longest);
}

bool address_parse(const char *text, struct address *address, struct error *error)
{
    /* "unix:7420" is a port on a host of that name. */
    size_t prefix = strlen(ADDRESS_UNIX_PREFIX);
    int64_t port = -1;
    if (strncmp(text, ADDRESS_UNIX_PREFIX, prefix) == 0 &&
        !integer_parse(text + prefix, &port, NULL))
        return parse_path(text + prefix, address, error);

    const char *colon = strrchr(text, ':');
    const char *host = colon == NULL ? "127.0.0.1" : colon == text ? "0.0.0.0" : text;
    size_t size = host == text ? (size_t)(colon - text) : strlen(host);
    bool bracketed = size > 2 && host[0] == '[' && host[size - 1] == ']';
    if (bracketed) {
        host++;
        size -= 2;
    }
    if (!integer_parse(colon == NULL ? text : colon + 1, &port, NULL) || port < 0 ||
        port > UINT16_MAX || size >= sizeof address->host ||
        strcspn(host, bracketed ? "[]/ " : "[]/ :") < size) {
        return error_set(error, ERROR_INVALID,
                         "expected HOST:PORT, such as 127.0.0.1:7420, [::1]:7420 or :7420, with a "
                         "port of up to 65535; or unix:PATH");
    }
    (void)snprintf(address->host, sizeof address->host, "%.*s", (int)size, host);
    address->path = NULL;
    address->port = (uint16_t)port;
    return true;
}

bool address_check_url(const char *text, struct error *error)
{
    bool is_http = strncasecmp(text, "http://", 7) == 0 || strncasecmp(text, "https://", 8) == 0;
    if (!is_http || strchr(text, '/')[2] == '\0' || strpbrk(text, " ?#@") != NULL) {
        return error_set(error, ERROR_INVALID,
                         "expected a URL such as http://node-a:7420, with no user, query or space");
    }
    return text_check_label("the URL", text, LIMIT_URL_BYTES, error);
}
