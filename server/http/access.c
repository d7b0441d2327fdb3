#include "http/access.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <gnutls/crypto.h>

#include "base/check.h"
#include "election/elector.h"
#include "http/reply.h"
#include "json/json.h"

#define TOKEN_COOKIE "pgbaton_token"

static void digest(const char *token, size_t size, unsigned char out[static TOKEN_DIGEST_SIZE])
{
    CHECK(gnutls_hash_fast(GNUTLS_DIG_SHA256, token, size, out) == 0);
}

static void digest_all(const struct text_list *tokens, struct token_digests *digests)
{
    for (size_t i = 0; i < tokens->count; i++)
        digest(tokens->items[i], strlen(tokens->items[i]), digests->items[i]);
    digests->count = tokens->count;
}

void access_set_tokens(struct http *http, const struct tokens *tokens)
{
    digest_all(&tokens->admin, &http->admin_tokens);
    digest_all(&tokens->read, &http->read_tokens);
}

static bool is_among(const struct token_digests *digests, const unsigned char *given)
{
    bool found = false;
    for (size_t i = 0; i < digests->count; i++)
        found |= gnutls_memcmp(given, digests->items[i], TOKEN_DIGEST_SIZE) == 0;
    return found;
}

static bool has_tokens(const struct http *http)
{
    return http->admin_tokens.count > 0 || http->read_tokens.count > 0;
}

bool access_is_restricted(const struct http *http)
{
    return !has_tokens(http) && !http->socket.loopback && !http->settings->no_auth;
}

enum bearer {
    BEARER_NONE,
    BEARER_UNKNOWN,
    BEARER_READ,
    BEARER_ADMIN,
};

static enum bearer identify_token(const struct http *http, const char *token, size_t size)
{
    unsigned char given[TOKEN_DIGEST_SIZE];
    digest(token, size, given);
    if (is_among(&http->admin_tokens, given))
        return BEARER_ADMIN;
    return is_among(&http->read_tokens, given) ? BEARER_READ : BEARER_UNKNOWN;
}

/* A browser also sends a cookie with the requests that other sites cause. So it counts only on a
 * route that changes nothing, and whose reply those sites cannot read. */
static enum bearer identify_by_cookie(const struct request *request)
{
    const char *cookie =
        MHD_lookup_connection_value(request->connection->mhd, MHD_COOKIE_KIND, TOKEN_COOKIE);
    if (!cookie)
        return BEARER_NONE;
    char *token = check_alloc(strdup(cookie));
    size_t size = 0;
    enum bearer bearer = url_decode(token, &size, NULL) ? identify_token(request->http, token, size)
                                                        : BEARER_UNKNOWN;
    free(token);
    return bearer;
}

static enum bearer identify(const struct request *request)
{
    static const char scheme[] = "Bearer ";
    const char *token = request_header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    if (!token || strncasecmp(token, scheme, strlen(scheme)) != 0)
        return BEARER_NONE;
    token += strlen(scheme);
    token += strspn(token, " ");
    size_t size = strlen(token);
    while (size > 0 && token[size - 1] == ' ')
        size--;
    return identify_token(request->http, token, size);
}

bool access_is_admin(const struct request *request)
{
    return !has_tokens(request->http) || identify(request) == BEARER_ADMIN;
}

static bool refuse_token(struct request *request, enum access_need need, const char *detail)
{
    cJSON *members = json_object();
    if (need == ACCESS_SIGN_IN)
        json_add_text(members, "id", elector_id(request->http->app->elector));
    return reply_problem_with(request, MHD_HTTP_UNAUTHORIZED, detail, members);
}

static bool check_token(struct request *request, enum access_need need)
{
    if (need == ACCESS_PROBE || need == ACCESS_PAGE)
        return true;
    enum bearer bearer = identify(request);
    if (bearer == BEARER_NONE && need == ACCESS_EVENTS)
        bearer = identify_by_cookie(request);
    if (bearer == BEARER_NONE)
        return refuse_token(request, need,
                            "a token is needed: send \"Authorization: Bearer TOKEN\"");
    if (bearer == BEARER_UNKNOWN)
        return refuse_token(request, need, "the token is not one of this node's");
    if (bearer == BEARER_READ && (need == ACCESS_ADMIN || need == ACCESS_NODE))
        return reply_problem(
            request, MHD_HTTP_FORBIDDEN,
            "the read token changes nothing; this needs the admin token (--token)");
    return true;
}

static const char *skip_scheme(const char *url)
{
    const char *separator = strstr(url, "://");
    return separator ? separator + strlen("://") : url;
}

/* The host of a URL or of HOST:PORT, without brackets; empty if it does not fit. */
static void copy_host(const char *url, char host[static NI_MAXHOST])
{
    const char *start = skip_scheme(url);
    bool bracketed = *start == '[';
    start += bracketed;
    size_t size = strcspn(start, bracketed ? "]" : ":/");
    if (size >= NI_MAXHOST)
        size = 0;
    memcpy(host, start, size);
    host[size] = '\0';
}

static bool names_host(const char *url, const char *host)
{
    char named[NI_MAXHOST];
    copy_host(url, named);
    return strcasecmp(named, host) == 0;
}

static bool is_own_host(const struct http *http, const char *header)
{
    char host[NI_MAXHOST];
    copy_host(header, host);
    if (listen_is_loopback(host) || strcasecmp(host, "localhost") == 0 ||
        (http->url && (names_host(http->socket.url, host) || names_host(http->url, host))))
        return true;
    const struct text_list *allowed = &http->settings->allowed_hosts;
    for (size_t i = 0; i < allowed->count; i++)
        if (names_host(allowed->items[i], host))
            return true;
    return false;
}

/* A page on another site reaches a private address by pointing its own name at it (Host), by
 * script (Origin), or through an image or a frame (Sec-Fetch-Site). */
static bool check_site(struct request *request, enum access_need need, const char *host)
{
    const struct http *http = request->http;
    bool knows_its_names =
        http->socket.loopback || (http->settings->allowed_hosts.count > 0 && need != ACCESS_PROBE);
    if (host && knows_its_names && !is_own_host(http, host))
        return reply_problem(request, MHD_HTTP_FORBIDDEN,
                             "the Host \"%s\" is not a name of this node: add it with "
                             "--allow-host, or set a token",
                             host);

    const char *origin = request_header(request, MHD_HTTP_HEADER_ORIGIN);
    if (origin && (!host || strcasecmp(skip_scheme(origin), host) != 0))
        return reply_problem(request, MHD_HTTP_FORBIDDEN,
                             "the Origin \"%s\" is another site, and this node has no token",
                             origin);

    const char *site = request_header(request, "Sec-Fetch-Site");
    if (site && need != ACCESS_PAGE && strcmp(site, "cross-site") == 0)
        return reply_problem(request, MHD_HTTP_FORBIDDEN,
                             "the request comes from another site, and this node has no token");
    return true;
}

bool access_check(struct request *request, enum access_need need)
{
    const struct http *http = request->http;
    if (has_tokens(http))
        return check_token(request, need);
    if (access_is_restricted(http) && need != ACCESS_PROBE && need != ACCESS_METRICS)
        return reply_problem(request, MHD_HTTP_FORBIDDEN,
                             "this node listens beyond loopback without a token, so it serves only "
                             "probes and metrics: start it with --token, or with --no-auth");
    if (need == ACCESS_NODE && request_header(request, MHD_HTTP_HEADER_AUTHORIZATION))
        return reply_problem(request, MHD_HTTP_FORBIDDEN,
                             "this node has no token, so it cannot vouch for one that has");
    const char *in_target = url_host(request->target);
    if (!in_target)
        return check_site(request, need, request_header(request, MHD_HTTP_HEADER_HOST));
    /* RFC 9112 has the host of a whole URL count instead of the header. */
    char *host = check_alloc(strndup(in_target, strcspn(in_target, "/")));
    bool allowed = check_site(request, need, host);
    free(host);
    return allowed;
}
