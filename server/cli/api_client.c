#include "cli/api_client.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "settings/token.h"

#define REQUEST_TIMEOUT_MS 15000L
#define REPLY_BYTES (256L << 20)

bool api_client_open(struct api_client *api, const struct settings *settings, struct error *error)
{
    *api = (struct api_client){.curl = curl_easy_init()};
    CURL *curl = api->curl;
    if (curl == NULL)
        return error_set(error, ERROR_SYSTEM, "cannot start libcurl");
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, api->reason);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    /* A proxy from the environment is meant for the internet, and would see the token. */
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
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
    api->settings = settings;
    api_client_renew_token(api);
    return true;
}

void api_client_renew_token(struct api_client *api)
{
    char *header = node_api_authorization(token_to_send(api->settings, TOKEN_TO_READ));
    if (header == NULL)
        return;
    curl_slist_free_all(api->headers);
    api->headers = check_alloc(curl_slist_append(NULL, header));
    curl_easy_setopt(api->curl, CURLOPT_HTTPHEADER, api->headers);
    free(header);
}

void api_client_close(struct api_client *api)
{
    curl_easy_cleanup(api->curl);
    curl_slist_free_all(api->headers);
    *api = (struct api_client){0};
}

bool api_client_transfer_error(const struct api_client *api, CURLcode code, struct error *error)
{
    const char *reason = api->reason[0] != '\0' ? api->reason : curl_easy_strerror(code);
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

static size_t keep_bytes(char *bytes, size_t size, size_t count, void *stream)
{
    return ftell(stream) > REPLY_BYTES ? 0 : fwrite(bytes, size, count, stream);
}

cJSON *api_client_get(struct api_client *api, const char *url, const char *expected,
                      struct error *error)
{
    char *body = NULL;
    size_t size = 0;
    FILE *stream = check_alloc(open_memstream(&body, &size));
    curl_easy_setopt(api->curl, CURLOPT_URL, url);
    curl_easy_setopt(api->curl, CURLOPT_TIMEOUT_MS, REQUEST_TIMEOUT_MS);
    curl_easy_setopt(api->curl, CURLOPT_WRITEFUNCTION, keep_bytes);
    curl_easy_setopt(api->curl, CURLOPT_WRITEDATA, stream);
    CURLcode code = curl_easy_perform(api->curl);
    CHECK(fclose(stream) == 0);
    long status = 0;
    curl_easy_getinfo(api->curl, CURLINFO_RESPONSE_CODE, &status);
    cJSON *reply = NULL;
    if (code != CURLE_OK) {
        api_client_transfer_error(api, code, error);
    } else if (status != 200) {
        node_api_reply_error(status, body, error);
    } else {
        reply = cJSON_ParseWithOpts(body, NULL, true);
        if (!cJSON_GetObjectItemCaseSensitive(reply, expected)) {
            error_set(error, ERROR_UNAVAILABLE, "the reply %s; is this a pgbaton node?",
                      reply ? "is not the JSON expected" : "is not JSON");
            cJSON_Delete(reply);
            reply = NULL;
        }
    }
    free(body);
    return reply;
}
