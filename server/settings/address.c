#include <stdio.h>
#include <string.h>

#include "settings/settings.h"

bool address_parse(const char *text, struct address *address, struct error *error)
{
    const char *colon = strrchr(text, ':');
    const char *host = colon == NULL ? "127.0.0.1" : colon == text ? "0.0.0.0" : text;
    size_t size = host == text ? (size_t)(colon - text) : strlen(host);
    bool bracketed = size > 2 && host[0] == '[' && host[size - 1] == ']';
    if (bracketed) {
        host++;
        size -= 2;
    }
    int64_t port = -1;
    if (!integer_parse(colon == NULL ? text : colon + 1, &port, NULL) || port < 0 ||
        port > UINT16_MAX || size >= sizeof address->host ||
        strcspn(host, bracketed ? "[]/ " : "[]/ :") < size) {
        return error_set(error, ERROR_INVALID,
                         "expected HOST:PORT, such as 127.0.0.1:7420, [::1]:7420 or :7420, with a "
                         "port of up to 65535");
    }
    (void)snprintf(address->host, sizeof address->host, "%.*s", (int)size, host);
    address->port = (uint16_t)port;
    return true;
}
