/* Requests to a node's HTTP API, with the token and CA file of SETTINGS_CLIENT. */
#pragma once

#include <curl/curl.h>

#include "base/error.h"
#include "client/node_api.h"
#include "settings/settings.h"
#include "json/json.h"

struct api_client {
    const struct settings *settings;
    CURL *curl;
    struct curl_slist *headers;
    char reason[CURL_ERROR_SIZE];
};

/* Prepares a handle for http and https that sends the token (read-token if set, else token), uses
 * no signals and no proxy, and follows no redirect. `api` must not move until api_client_close().
 */
bool api_client_open(struct api_client *api, const struct settings *settings, struct error *error);
void api_client_close(struct api_client *api);

/* Call it before each further request, so that a client outlives a rotation of its token file. */
void api_client_renew_token(struct api_client *api);

/* Describes a transfer that failed, and returns false: ERROR_REFUSED for a certificate or CA file,
 * ERROR_INVALID for a bad URL, else ERROR_UNAVAILABLE. */
bool api_client_transfer_error(const struct api_client *api, CURLcode code, struct error *error);

/* One GET of a JSON object, which the caller deletes. A reply without the member `expected` is
 * taken to come from something other than a node. */
cJSON *api_client_get(struct api_client *api, const char *url, const char *expected,
                      struct error *error);
