#include "cli/remote.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"

#define REQUEST_TIMEOUT_MS 15000L
#define REPLY_BYTES (256L << 20)

bool remote_open(struct remote *remote, const struct settings *settings, struct error *error)
{
    *remote = (struct remote){.curl = curl_easy_init()};
    CURL *curl = remote->curl;
    if (curl == NULL)
        return error_set(error, ERROR_SYSTEM, "cannot start libcurl");
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, remote->reason);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "pgbaton/" PGBATON_BUILD_VERSION);
#if CURL_AT_LEAST_VERSION(7, 85, 0)
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
#else
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
    if (settings->tls_ca != NULL) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, settings->tls_ca);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    const char *token = settings->read_token != NULL ? settings->read_token : settings->token;
    if (token != NULL) {
        char *header = NULL;
        CHECK(asprintf(&header, "Authorization: Bearer %s", token) > 0);
        remote->headers = check_alloc(curl_slist_append(NULL, header));
        curl_easy_setopt(curl, CURLOPT_HTTPHEADER, remote->headers);
        free(header);
    }
    return true;
}

void remote_close(struct remote *remote)
{
    curl_easy_cleanup(remote->curl);
    curl_slist_free_all(remote->headers);
    *remote = (struct remote){0};
}

char *remote_url(const char *base, const char *before, const char *name, const char *after)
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

char *remote_group_url(const char *base, const char *group, const char *rest)
{
    return remote_url(base, "/groups/", group, rest);
}

bool remote_transfer_error(const struct remote *remote, CURLcode code, struct error *error)
{
    const char *reason = remote->reason[0] != '\0' ? remote->reason : curl_easy_strerror(code);
    switch (code) {
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        return error_set(error, ERROR_REFUSED, "%s; check --tls-ca", reason);
    case CURLE_SSL_CONNECT_ERROR:
        return error_set(error, ERROR_UNAVAILABLE, "%s; a node without tls-cert speaks http://",
                         reason);
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
        return error_set(error, ERROR_INVALID, "expected a node's URL, such as http://node-a:7420");
    default:
        return error_set(error, ERROR_UNAVAILABLE, "%s", reason);
    }
}

bool remote_reply_error(long status, const char *body, struct error *error)
{
    enum error_kind kind = status == 401 || status == 403   ? ERROR_REFUSED
                           : status == 404                  ? ERROR_NOT_FOUND
                           : status == 409 || status == 410 ? ERROR_CONFLICT
                                                            : ERROR_UNAVAILABLE;
    cJSON *problem = cJSON_Parse(body);
    const char *detail = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(problem, "detail"));
    error_set(error, kind, "%s (HTTP %ld)%s", detail != NULL ? detail : "the request failed",
              status, status == 401 ? "; set --token or --token-file" : "");
    cJSON_Delete(problem);
    return false;
}

static size_t keep_bytes(char *bytes, size_t size, size_t count, void *stream)
{
    return ftell(stream) > REPLY_BYTES ? 0 : fwrite(bytes, size, count, stream);
}

cJSON *remote_get(struct remote *remote, const char *url, struct error *error)
{
    char *body = NULL;
    size_t size = 0;
    FILE *stream = check_alloc(open_memstream(&body, &size));
    curl_easy_setopt(remote->curl, CURLOPT_URL, url);
    curl_easy_setopt(remote->curl, CURLOPT_TIMEOUT_MS, REQUEST_TIMEOUT_MS);
    curl_easy_setopt(remote->curl, CURLOPT_WRITEFUNCTION, keep_bytes);
    curl_easy_setopt(remote->curl, CURLOPT_WRITEDATA, stream);
    CURLcode code = curl_easy_perform(remote->curl);
    CHECK(fclose(stream) == 0);
    long status = 0;
    curl_easy_getinfo(remote->curl, CURLINFO_RESPONSE_CODE, &status);
    cJSON *reply = NULL;
    if (code != CURLE_OK) {
        remote_transfer_error(remote, code, error);
    } else if (status != 200) {
        remote_reply_error(status, body, error);
    } else {
        reply = cJSON_ParseWithOpts(body, NULL, true);
        if (reply == NULL)
            error_set(error, ERROR_UNAVAILABLE, "the reply is not JSON; is this a pgbaton node?");
    }
    free(body);
    return reply;
}
