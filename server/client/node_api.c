#include "client/node_api.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <curl/curl.h>

#include "base/check.h"
#include "json/json.h"

char *node_api_url(const char *base, const char *before, const char *name, const char *after)
{
    size_t size = strlen(base);
    while (size > 0 && base[size - 1] == '/')
        size--;
    char *encoded = check_alloc(curl_easy_escape(NULL, name, 0));
    char *url = NULL;
    CHECK(asprintf(&url, "%.*s%s%s%s", (int)size, base, before, encoded, after) >= 0);
    curl_free(encoded);
    return url;
}

char *node_api_authorization(char *token)
{
    char *header = NULL;
    CHECK(!token || asprintf(&header, "Authorization: Bearer %s", token) > 0);
    free(token);
    return header;
}

bool node_api_reply_error(long status, const char *body, struct error *error)
{
    enum error_kind kind = status == 401 || status == 403   ? ERROR_REFUSED
                           : status == 404                  ? ERROR_NOT_FOUND
                           : status == 409 || status == 410 ? ERROR_CONFLICT
                                                            : ERROR_UNAVAILABLE;
    cJSON *problem = cJSON_Parse(body);
    const char *detail = json_text(problem, "detail", "the request failed");
    error_set(error, kind, "%s (HTTP %ld)%s", detail, status,
              status == 401 ? "; set --token or --token-file" : "");
    cJSON_Delete(problem);
    return false;
}

const char *node_api_header(const char *line, size_t *size, const char *name)
{
    size_t start = strlen(name) + 1;
    size_t end = *size;
    if (end < start || line[start - 1] != ':' || strncasecmp(line, name, start - 1) != 0)
        return NULL;
    while (start < end && isspace((unsigned char)line[start]))
        start++;
    while (start < end && isspace((unsigned char)line[end - 1]))
        end--;
    *size = end - start;
    return line + start;
}
