#include "store/uri.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/check.h"
#include "base/text.h"
#include "store/uri_query.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

const char *uri_value(const PQconninfoOption *options, const char *keyword)
{
    for (; options->keyword != NULL; options++)
        if (strcmp(options->keyword, keyword) == 0)
            return options->val != NULL && options->val[0] != '\0' ? options->val : NULL;
    return NULL;
}

/* Returns the size of "postgresql://" or of a driver's spelling of it, in any case; else 0. */
static size_t measure_scheme(const char *uri)
{
    static const char *const schemes[] = {
        "postgresql", "postgres", "jdbc:postgresql", "postgis", "pgsql", "pg", "pgx", "pgx5"};
    for (size_t i = 0; i < COUNT_OF(schemes); i++) {
        size_t size = strlen(schemes[i]);
        if (strncasecmp(uri, schemes[i], size) != 0)
            continue;
        if (uri[size] == '+') /* SQLAlchemy's name of a driver */
            size += strspn(uri + size, LETTERS "0123456789+_");
        if (strncmp(uri + size, "://", 3) == 0)
            return size + 3;
    }
    return 0;
}

static bool check_escapes(const char *text, struct error *error)
{
    for (const char *at = strchr(text, '%'); at != NULL; at = strchr(at + 1, '%'))
        if (!isxdigit((unsigned char)at[1]) || !isxdigit((unsigned char)at[2]) ||
            (at[1] == '0' && at[2] == '0'))
            return error_set(error, ERROR_INVALID, "the URI has a bad %% escape; %s",
                             URI_ENCODE_HINT);
    return true;
}

/* Writes `uri` as libpq spells it. libpq would end the password at its first "@" or "/", and move
 * the rest into the host or database name, which errors show. Other drivers end it at the last "@"
 * before the host, and so does this. */
static bool translate_uri(char *uri, FILE *out, bool *pooled, struct error *error)
{
    char *user = uri + measure_scheme(uri);
    if (user == uri) {
        bool wrapped = strpbrk(uri, "'\" =") != NULL && strpbrk(uri, "'\" =") < strstr(uri, "://");
        return error_set(error, ERROR_INVALID,
                         "the URI must start with postgresql:// or postgres://%s",
                         wrapped ? "; remove the quotes, command or variable name around it" : "");
    }
    char *hosts = user + strcspn(user, "@/");
    if (*hosts == '@')
        hosts = (char *)memrchr(hosts, '@', strcspn(hosts, "/?")) + 1;
    else
        hosts = user;
    char *query = hosts + strcspn(hosts, "?");
    bool query_as_user = hosts != user && user[strcspn(user, "?:@")] == '?';
    if (query_as_user || memchr(hosts, '@', (size_t)(query - hosts)) != NULL) {
        return error_set(error, ERROR_INVALID, "the URI has a stray \"@\", \"/\" or \"?\"; %s",
                         URI_ENCODE_HINT);
    }
    if (!check_escapes(user, error))
        return false;
    (void)fputs("postgresql://", out);
    for (const char *at = user; at < query; at++)
        (void)(*at == '@' && at + 1 < hosts ? fputs("%40", out) : fputc(*at, out));
    bool is_jdbc = strncasecmp(uri, "jdbc:", 5) == 0;
    return *query == '\0' || uri_query_translate(query + 1, is_jdbc, out, pooled, error);
}

static PQconninfoOption *parse_checked(const char *text, bool is_uri, struct error *error)
{
    char *message = NULL;
    PQconninfoOption *options = PQconninfoParse(text, &message);
    if (options != NULL)
        return options;
    if (message == NULL) {
        error_memory(error);
    } else if (is_uri) {
        error_set(error, ERROR_INVALID,
                  "the URI has an unclosed \"[\" or an empty \"[]\" in its host");
    } else if (strchr(text, '=') != NULL && strpbrk(text, ":@;") == NULL &&
               strcasestr(text, "pass") == NULL && strcasestr(text, "pwd") == NULL) {
        error_set(error, ERROR_INVALID, "%.*s", (int)strcspn(message, "\n"), message);
    } else {
        error_set(error, ERROR_INVALID,
                  "expected postgresql://USER:PASSWORD@HOST/DATABASE, or libpq's keyword=value "
                  "pairs with spaces between them and 'quotes' around a value that has spaces");
    }
    PQfreemem(message);
    return NULL;
}

static PQconninfoOption *parse_uri(char *uri, bool *pooled, struct error *error)
{
    char *translated = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&translated, &size);
    bool ok = out != NULL ? translate_uri(uri, out, pooled, error) : error_memory(error);
    if (out != NULL && fclose(out) != 0)
        ok = error_memory(error);
    PQconninfoOption *options = ok ? parse_checked(translated, true, error) : NULL;
    free(translated);
    return options;
}

PQconninfoOption *uri_parse(const char *db, bool *pooled, struct error *error)
{
    db = db != NULL ? db : "";
    char *text = strdup(strncmp(db, TEXT_BOM, strlen(TEXT_BOM)) == 0 ? db + strlen(TEXT_BOM) : db);
    if (text == NULL) {
        error_memory(error);
        return NULL;
    }
    char *scheme_end = strstr(text_trim(text), "://");
    size_t scheme_size = scheme_end != NULL ? (size_t)(scheme_end - text) : 0;
    /* In keyword=value pairs only a password may hold "://". Elsewhere it is a misplaced URI. */
    bool is_uri = scheme_end != NULL && memmem(text, scheme_size, "password", 8) == NULL;
    PQconninfoOption *options =
        is_uri ? parse_uri(text, pooled, error) : parse_checked(text, false, error);
    free(text);
    return options;
}
