#include "http/url.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <microhttpd.h>

#include "base/check.h"

const char *url_host(const char *target)
{
    static const char *const schemes[] = {"http://", "https://"};
    for (size_t i = 0; *target != '/' && i < COUNT_OF(schemes); i++)
        if (strncasecmp(target, schemes[i], strlen(schemes[i])) == 0)
            return target + strlen(schemes[i]);
    return NULL;
}

const char *url_path(const char *target)
{
    const char *host = url_host(target);
    const char *path = host ? strchr(host, '/') : target;
    return path ? path : "/";
}

bool url_decode(char *text, size_t *size, struct error *error)
{
    for (const char *at = strchr(text, '%'); at; at = strchr(at + 1, '%')) {
        if (!isxdigit((unsigned char)at[1]) || !isxdigit((unsigned char)at[2]))
            return error_set(error, ERROR_INVALID,
                             "\"%.3s\" in the URL is not a percent escape; write %%25 for %%", at);
    }
    *size = MHD_http_unescape(text);
    return true;
}

bool url_check_known(const char *what, const char *name, const char *const *known,
                     struct error *error)
{
    for (size_t i = 0; known && known[i]; i++)
        if (strcmp(known[i], name) == 0)
            return true;
    error_set(error, ERROR_INVALID, "unknown %s \"%.100s\"; this route takes %s", what, name,
              known ? known[0] : "none");
    for (size_t i = 1; known && known[i]; i++)
        error_set(error, ERROR_INVALID, "%s, %s", error->text, known[i]);
    return false;
}

const struct url_parameter *url_find(const struct url_query *query, const char *name)
{
    for (size_t i = 0; i < query->count; i++)
        if (strcmp(query->parameters[i].name, name) == 0)
            return &query->parameters[i];
    return NULL;
}

static bool add_parameter(struct url_query *query, char *pair, const char *const *known,
                          struct error *error)
{
    char *value = strchrnul(pair, '=');
    if (*value)
        *value++ = '\0';
    size_t size = 0;
    if (!url_check_known("query parameter", pair, known, error) || !url_decode(value, &size, error))
        return false;
    if (url_find(query, pair))
        return error_set(error, ERROR_INVALID, "the query parameter \"%s\" is given twice", pair);
    CHECK(query->count < URL_MAX_PARAMETERS);
    query->parameters[query->count++] = (struct url_parameter){pair, value, size};
    return true;
}

bool url_parse_query(struct url_query *query, const char *text, const char *const *known,
                     struct error *error)
{
    query->text = check_alloc(strdup(text));
    for (char *plus = strchr(query->text, '+'); plus; plus = strchr(plus, '+'))
        *plus = ' ';
    char *rest = NULL;
    for (char *pair = strtok_r(query->text, "&", &rest); pair; pair = strtok_r(NULL, "&", &rest))
        if (!add_parameter(query, pair, known, error))
            return false;
    return true;
}
