#include "store/uri_query.h"

#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#include <libpq-fe.h>

#include "base/check.h"

/* Patterns of names. These tune another driver's pool, statements or session; none of them asks
 * for security or chooses the server. */
/* clang-format off */
static const char *const ignored[] = {
    /* Prisma, node-postgres, postgres.js and Supabase */
    "connection_limit", "encoding", "idle_timeout", "max", "max_lifetime", "prepare",
    "query_timeout", "schema", "socket_timeout", "sslcompat", "supa", "uselibpqcompat",
    /* JDBC */
    "assumeMinServerVersion", "autosave", "binaryTransfer*", "characterEncoding", "currentSchema",
    "defaultRowFetchSize", "hostRecheckSeconds", "loadBalanceHosts", "logger*", "loginTimeout",
    "preferQueryMode", "prepareThreshold", "preparedStatementCache*", "reWriteBatchedInserts",
    "socketTimeout", "stringtype", "tcpKeepAlive", "useUnicode",
    /* pgx, lib/pq, golang-migrate and asyncpg */
    "binary_parameters", "command_timeout", "default_query_exec_mode", "pool_*",
    "prefer_simple_protocol", "*_cache_capacity", "*statement_cache_*", "x-*",
    /* settings that drivers pass on to the server */
    "idle_in_transaction_session_timeout", "lock_timeout", "search_path", "statement_timeout",
    "[Tt]ime[Zz]one",
    /* a newer libpq */
    "load_balance_hosts", "sslnegotiation",
};
/* clang-format on */

/* The first row that matches counts. */
static const struct spelling {
    const char *name;
    const char *value; /* NULL for any */
    const char *libpq_name;
    const char *libpq_value; /* NULL for the same */
} spellings[] = {
    {"ssl", "true", "sslmode", "require"},
    {"ssl", "1", "sslmode", "require"},
    {"ssl", "", "sslmode", "require"},
    {"ssl", "false", "sslmode", "disable"},
    {"ssl", "0", "sslmode", "disable"},
    {"ssl", NULL, "sslmode", NULL},
    {"sslaccept", "accept_invalid_certs", "sslmode", "require"},
    {"sslaccept", "strict", "sslrootcert", "system"},
    {"sslfactory", "org.postgresql.ssl.NonValidatingFactory", "sslmode", "require"},
    {"sslfactory", "org.postgresql.ssl.DefaultJavaSSLFactory", "sslrootcert", "system"},
    {"targetServerType", "primary", "target_session_attrs", "primary"},
    {"targetServerType", "master", "target_session_attrs", "primary"},
    {"targetServerType", "preferPrimary", "target_session_attrs", "any"},
    {"targetServerType", NULL, "target_session_attrs", NULL},
    {"ApplicationName", NULL, "application_name", NULL},
    {"channelBinding", NULL, "channel_binding", NULL},
    {"connectTimeout", NULL, "connect_timeout", NULL},
    {"database", NULL, "dbname", NULL},
    {"gssEncMode", NULL, "gssencmode", NULL},
};

struct translation {
    FILE *out;
    const PQconninfoOption *known;
    bool is_jdbc;
    bool keeps_sslmode; /* it is given as require or stricter, so no other spelling weakens it */
    bool verifies;      /* ssl=true stands for verify-full */
    bool may_quote;     /* no name so far can be the rest of a password */
};

static void put(const struct translation *translation, const char *name, const char *value)
{
    (void)fprintf(translation->out, "%s=", name);
    for (; *value != '\0'; value++) {
        bool is_space = *value == ' ' || (*value == '+' && translation->is_jdbc);
        if (is_space || *value == '=')
            (void)fputs(is_space ? "%20" : "%3D", translation->out);
        else
            (void)fputc(*value, translation->out);
    }
    (void)fputc('&', translation->out);
}

static void put_spelling(const struct translation *translation, const struct spelling *spelling,
                         const char *value)
{
    value = spelling->libpq_value != NULL ? spelling->libpq_value : value;
    bool is_sslmode = strcmp(spelling->libpq_name, "sslmode") == 0;
    if (is_sslmode && translation->verifies && strcmp(value, "require") == 0)
        value = "verify-full";
    if (!is_sslmode || !translation->keeps_sslmode)
        put(translation, spelling->libpq_name, value);
}

static bool translate(const struct translation *translation, const char *name, const char *value,
                      struct error *error)
{
    for (const PQconninfoOption *known = translation->known; known->keyword != NULL; known++) {
        if (strcmp(name, known->keyword) == 0) {
            put(translation, name, value);
            return true;
        }
    }
    bool has_other_values = false;
    for (const struct spelling *row = spellings; row < spellings + COUNT_OF(spellings); row++) {
        if (strcmp(name, row->name) != 0)
            continue;
        has_other_values = true;
        if (row->value == NULL || strcasecmp(value, row->value) == 0) {
            put_spelling(translation, row, value);
            return true;
        }
    }
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        if (fnmatch(ignored[i], name, 0) == 0)
            return true;
    if (has_other_values) {
        return error_set(error, ERROR_INVALID,
                         "that value of %s cannot be followed; use sslmode and sslrootcert", name);
    }
    if (translation->may_quote && fnmatch("*[!A-Za-z_-]*", name, 0) != 0)
        return error_set(error, ERROR_INVALID, "the URI has the unknown parameter \"%s\"", name);
    return error_set(error, ERROR_INVALID, "the URI has an unknown parameter; %s", URI_ENCODE_HINT);
}

bool uri_query_translate(char *query, bool is_jdbc, FILE *out, bool *pooled, struct error *error)
{
    PQconninfoOption *known = PQconninfoParse("", NULL);
    struct translation translation = {
        .out = out,
        .known = known,
        .is_jdbc = is_jdbc,
        .keeps_sslmode =
            strstr(query, "sslmode=require") != NULL || strstr(query, "sslmode=verify") != NULL,
        .verifies = is_jdbc && strstr(query, "NonValidatingFactory") == NULL,
        .may_quote = strchr(query, '@') == NULL,
    };
    bool ok = known != NULL || error_memory(error);
    (void)fputc('?', out);
    for (char *value; ok && (value = strsep(&query, "&")) != NULL;) {
        const char *name = strsep(&value, "=");
        if (value == NULL && strcmp(name, "ssl") != 0) {
            ok = name[0] == '\0' ||
                 error_set(error, ERROR_INVALID, "a parameter of the URI has no \"=\"; %s",
                           URI_ENCODE_HINT);
        } else if (strcmp(name, "pgbouncer") == 0) {
            *pooled = *pooled || strcasecmp(value, "true") == 0;
        } else {
            ok = translate(&translation, name, value != NULL ? value : "", error);
        }
        translation.may_quote = translation.may_quote && strstr(name, "password") == NULL;
    }
    PQconninfoFree(known);
    return ok;
}
