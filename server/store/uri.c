#include "store/uri.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/check.h"
#include "base/text.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define ENCODE_HINT "in a user name or password, write @ as %40, / as %2F, ? as %3F and % as %25"

/* Meant for Prisma, node-postgres, Supabase or a newer libpq. None of them asks for security. */
static const char *const foreign_parameters[] = {
    "connection_limit",   "pgbouncer",      "pool_timeout",         "schema",
    "socket_timeout",     "sslnegotiation", "statement_cache_size", "supa",
    "load_balance_hosts", "uselibpqcompat",
};

static const PQconninfoOption *find_option(const PQconninfoOption *options, const char *keyword)
{
    for (; options->keyword != NULL; options++)
        if (strcmp(options->keyword, keyword) == 0)
            return options;
    return NULL;
}

const char *uri_value(const PQconninfoOption *options, const char *keyword)
{
    const PQconninfoOption *option = find_option(options, keyword);
    return option != NULL && option->val != NULL && option->val[0] != '\0' ? option->val : NULL;
}

static bool is_foreign(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(foreign_parameters); i++)
        if (strcmp(name, foreign_parameters[i]) == 0)
            return true;
    return false;
}

static bool check_scheme(char *uri, size_t size, struct error *error)
{
    for (size_t i = 0; i < size; i++)
        uri[i] = (char)tolower((unsigned char)uri[i]);
    if (strncmp(uri, "postgres://", size + 3) == 0 || strncmp(uri, "postgresql://", size + 3) == 0)
        return true;
    const char *advice = "";
    if (strncmp(uri, "jdbc:", 5) == 0)
        advice = "; remove \"jdbc:\"";
    else if (memchr(uri, '+', size) != NULL)
        advice = "; remove the \"+\" and the driver's name";
    else if (strcspn(uri, "'\" =") < size)
        advice = "; remove the quotes, command or variable name around it";
    return error_set(error, ERROR_INVALID, "the URI must start with postgresql:// or postgres://%s",
                     advice);
}

/* Rewrites `query`, in place, to the parameters that libpq knows. */
static bool filter_query(char *query, const PQconninfoOption *known, bool *pooled,
                         struct error *error)
{
    /* After a stray delimiter in a password, what looks like a name is the password's rest. */
    bool may_quote = strchr(query, '@') == NULL;
    const char *start = query;
    char *out = query;
    for (char *name; (name = strsep(&query, "&")) != NULL;) {
        char *value = strchr(name, '=');
        if (value == NULL && name[0] == '\0')
            continue;
        if (value == NULL) {
            return error_set(error, ERROR_INVALID, "a parameter of the URI has no \"=\"; %s",
                             ENCODE_HINT);
        }
        *value++ = '\0';
        if (find_option(known, name) != NULL || strcmp(name, "ssl") == 0) {
            may_quote = may_quote && strstr(name, "password") == NULL;
            value[-1] = '=';
            size_t size = strlen(name);
            if (out != start)
                *out++ = '&';
            memmove(out, name, size);
            out += size;
        } else if (is_foreign(name)) {
            *pooled = *pooled || (strcmp(name, "pgbouncer") == 0 && strcasecmp(value, "true") == 0);
        } else if (may_quote && name[strspn(name, LETTERS "_-")] == '\0') {
            return error_set(error, ERROR_INVALID, "the URI has the unknown parameter \"%s\"",
                             name);
        } else {
            return error_set(error, ERROR_INVALID, "the URI has an unknown parameter; %s",
                             ENCODE_HINT);
        }
    }
    *out = '\0';
    return true;
}

static bool check_escapes(const char *text, struct error *error)
{
    for (const char *at = strchr(text, '%'); at != NULL; at = strchr(at + 1, '%'))
        if (!isxdigit((unsigned char)at[1]) || !isxdigit((unsigned char)at[2]) ||
            (at[1] == '0' && at[2] == '0'))
            return error_set(error, ERROR_INVALID, "the URI has a bad %% escape; %s", ENCODE_HINT);
    return true;
}

/* `rest` follows the scheme. libpq would accept a stray "@" or "/" in the password, and move a
 * part of the password into the host or database name, which errors show. */
static bool clean_uri(char *rest, bool *pooled, struct error *error)
{
    char *hosts = rest + strcspn(rest, "@/");
    hosts = *hosts == '@' ? hosts + 1 : rest;
    char *query = hosts + strcspn(hosts, "?");
    bool query_as_user = hosts != rest && rest[strcspn(rest, "?:@")] == '?';
    if (query_as_user || memchr(hosts, '@', (size_t)(query - hosts)) != NULL) {
        return error_set(error, ERROR_INVALID, "the URI has a stray \"@\", \"/\" or \"?\"; %s",
                         ENCODE_HINT);
    }
    if (!check_escapes(rest, error))
        return false;
    if (*query == '\0')
        return true;
    PQconninfoOption *known = PQconninfoParse("", NULL);
    bool ok = known != NULL ? filter_query(query + 1, known, pooled, error) : error_memory(error);
    PQconninfoFree(known);
    return ok;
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
                  "the URI has an unclosed \"[\" in its host, or a parameter with a wrong value or "
                  "a second \"=\" (write it as %%3D)");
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
    PQconninfoOption *options = NULL;
    if (!is_uri ||
        (check_scheme(text, scheme_size, error) && clean_uri(scheme_end + 3, pooled, error)))
        options = parse_checked(text, is_uri, error);
    free(text);
    return options;
}
