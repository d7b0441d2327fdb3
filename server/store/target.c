#include "store/target.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/check.h"
#include "base/limits.h"
#include "base/text.h"
#include "store/uri.h"

#define MAX_OPTIONS 128

/* libpq takes the last value of a keyword that is not empty. */
struct options {
    const char *keywords[MAX_OPTIONS];
    const char *values[MAX_OPTIONS];
    size_t count;
};

static void options_add(struct options *options, const char *keyword, const char *value)
{
    CHECK(options->count + 1 < MAX_OPTIONS);
    options->keywords[options->count] = keyword;
    options->values[options->count++] = value;
}

static void options_add_given(struct options *options, const struct target *target)
{
    for (const PQconninfoOption *given = target->given; given->keyword != NULL; given++)
        options_add(options, given->keyword, given->val);
}

/* libpq merges in the environment and the service file only for a connection. This one is given
 * an impossible option, so it stops before it touches the network. */
static PQconninfoOption *merge_defaults(const struct target *target)
{
    struct options options = {0};
    options_add_given(&options, target);
    options_add(&options, "password", "unused");
    options_add(&options, "gssencmode", "impossible");
    PGconn *connection = PQconnectStartParams(options.keywords, options.values, 0);
    PQconninfoOption *merged = PQconninfo(connection);
    PQfinish(connection);
    return merged;
}

static size_t count_items(const char *list)
{
    size_t count = list != NULL;
    for (; list != NULL && *list != '\0'; list++)
        count += *list == ',';
    return count;
}

static bool is_number(const char *text, long max)
{
    return text[strspn(text, "0123456789")] == '\0' && strtol(text, NULL, 10) <= max;
}

static const char *next_item(char **list)
{
    return *list != NULL ? strsep(list, ",") : "";
}

/* Splits the lists of `effective` in place. */
static bool split_hosts(struct target *target, struct error *error)
{
    char *names = (char *)uri_value(target->effective, "host");
    char *addresses = (char *)uri_value(target->effective, "hostaddr");
    char *ports = (char *)uri_value(target->effective, "port");
    size_t count = count_items(names != NULL ? names : addresses);
    size_t port_count = count_items(ports);
    count += count == 0;
    if ((port_count > 1 && port_count != count) ||
        (addresses != NULL && count_items(addresses) != count))
        return error_set(error, ERROR_INVALID, "the lists of hosts and ports differ in length");
    target->hosts = calloc(count, sizeof *target->hosts);
    if (target->hosts == NULL)
        return error_memory(error);
    target->host_count = count;
    for (struct db_host *host = target->hosts; host < target->hosts + count; host++) {
        host->name = next_item(&names);
        host->address = next_item(&addresses);
        host->port = port_count == 1 ? ports : next_item(&ports);
        if (!is_number(host->port, UINT16_MAX)) {
            return error_set(
                error, ERROR_INVALID,
                "the port is not a number up to 65535 (in a password, write / as %%2F)");
        }
        if (host->port[0] == '\0')
            host->port = "5432";
    }
    return true;
}

static bool check_choice(const struct target *target, const char *keyword, const char *choices,
                         struct error *error)
{
    const char *value = uri_value(target->effective, keyword);
    for (const char *choice = choices; value != NULL; choice += strspn(choice, ", ")) {
        size_t size = strcspn(choice, ",");
        if (size == 0)
            return error_set(error, ERROR_INVALID, "%s must be one of: %s", keyword, choices);
        if (size == strlen(value) && strncmp(choice, value, size) == 0)
            break;
        choice += size;
    }
    return true;
}

static const char *system_certificates(void)
{
    const char *chosen = getenv("SSL_CERT_FILE");
    if (chosen != NULL && chosen[0] != '\0')
        return chosen;
    const char *red_hat = "/etc/pki/tls/certs/ca-bundle.crt";
    return access(red_hat, R_OK) == 0 ? red_hat : "/etc/ssl/certs/ca-certificates.crt";
}

static bool choose_tls(struct target *target, struct error *error)
{
    const char *mode = uri_value(target->effective, "sslmode");
    const char *root = uri_value(target->effective, "sslrootcert");
    if (root == NULL || strcmp(root, "system") != 0) {
        target->sslmode = mode != NULL && strcmp(mode, "no-verify") == 0 ? "require" : NULL;
        return true;
    }
    if (mode != NULL && (strcmp(mode, "disable") == 0 || strcmp(mode, "no-verify") == 0))
        return error_set(error, ERROR_INVALID, "sslrootcert=system needs sslmode=verify-full");
    /* Anybody can get a certificate from a public authority, so the name must be checked too.
     * Before version 16, libpq takes "system" for a missing file and then checks nothing. */
    target->sslmode = "verify-full";
    target->sslrootcert = PQlibVersion() < 160000 ? system_certificates() : NULL;
    return true;
}

static bool read_timeout(struct target *target, struct error *error)
{
    const char *seconds = uri_value(target->effective, "connect_timeout");
    if (seconds != NULL && !is_number(seconds, INT32_MAX))
        return error_set(error, ERROR_INVALID, "connect_timeout must be a number of seconds");
    target->connect_timeout_ms = seconds != NULL ? strtol(seconds, NULL, 10) * 1000 : 0;
    return true;
}

static bool read_db(struct target *target, const char *db, struct error *error)
{
    target->given = uri_parse(db, &target->pooled, error);
    if (target->given == NULL)
        return false;
    target->effective = merge_defaults(target);
    if (target->effective == NULL)
        return error_memory(error);
    return check_choice(target, "sslmode",
                        "disable, allow, prefer, require, no-verify, verify-ca, verify-full",
                        error) &&
           check_choice(target, "channel_binding", "disable, prefer, require", error) &&
           check_choice(target, "target_session_attrs", "read-write, primary, any", error) &&
           choose_tls(target, error) && read_timeout(target, error) && split_hosts(target, error);
}

bool target_check_schema(const char *schema, struct error *error)
{
    if (schema[0] == '\0')
        return error_set(error, ERROR_INVALID, "schema is empty");
    if (strncmp(schema, "pg_", 3) == 0 || strcmp(schema, "$user") == 0) {
        return error_set(error, ERROR_INVALID, "PostgreSQL reserves the schema name \"%s\"",
                         schema);
    }
    return text_check_label("schema", schema, LIMIT_SCHEMA_BYTES, error);
}

static bool read_names(struct target *target, const struct store_config *config,
                       struct error *error)
{
    target->schema = strdup(config->schema != NULL ? config->schema : "pgbaton");
    target->path = strdup(config->path != NULL ? config->path : "");
    if (target->schema == NULL || target->path == NULL)
        return error_memory(error);
    return target_check_schema(target->schema, error) &&
           text_check_label("path", target->path, LIMIT_NAME_BYTES, error);
}

struct target *target_new(const struct store_config *config, struct error *error)
{
    struct target *target = calloc(1, sizeof *target);
    if (target == NULL) {
        error_memory(error);
        return NULL;
    }
    if (read_names(target, config, error) &&
        (read_db(target, config->db, error) || error_prefix(error, "db")))
        return target;
    target_free(target);
    return NULL;
}

void target_free(struct target *target)
{
    if (target == NULL)
        return;
    PQconninfoFree(target->given);
    PQconninfoFree(target->effective);
    free(target->hosts);
    free(target->schema);
    free(target->path);
    free(target);
}

bool target_resolve(const struct db_host *host, struct addresses *addresses, struct error *error)
{
    if (host->address[0] != '\0' || strchr("/@", host->name[0]) != NULL) {
        addresses->count = 1;
        (void)snprintf(addresses->text[0], sizeof addresses->text[0], "%s", host->address);
        return true;
    }
    struct addrinfo *found = NULL;
    int status =
        getaddrinfo(host->name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (status != 0) {
        return error_set(error, ERROR_UNAVAILABLE, "cannot resolve the name: %s",
                         gai_strerror(status));
    }
    addresses->count = 0;
    for (const struct addrinfo *at = found; at != NULL && addresses->count < MAX_ADDRESSES;
         at = at->ai_next) {
        addresses->count +=
            getnameinfo(at->ai_addr, at->ai_addrlen, addresses->text[addresses->count],
                        sizeof addresses->text[0], NULL, 0, NI_NUMERICHOST) == 0;
    }
    freeaddrinfo(found);
    return true;
}

PGconn *target_connect(const struct target *target, const struct db_host *host, const char *address)
{
    struct options options = {0};
    options_add(&options, "fallback_application_name", "pgbaton");
    options_add_given(&options, target);
    options_add(&options, "host", host->name);
    options_add(&options, "hostaddr", address);
    options_add(&options, "port", host->port);
    options_add(&options, "sslmode", target->sslmode);
    options_add(&options, "sslrootcert", target->sslrootcert);
    options_add(&options, "target_session_attrs", "any");
    options_add(&options, "client_encoding", "UTF8");
    return PQconnectStartParams(options.keywords, options.values, 0);
}
