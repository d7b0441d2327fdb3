#include "app/node_client.h"

#include <stdlib.h>

#include "base/check.h"
#include "client/node_api.h"

struct node_client {
    struct http_client *http;
    char *authorization[TOKEN_USES]; /* NULL without a token */
};

struct node_client *node_client_new(uv_loop_t *loop, const struct settings *settings)
{
    struct node_client *client = check_alloc(calloc(1, sizeof *client));
    client->http = http_client_new(loop, settings->tls_ca);
    node_client_set_tokens(client, &settings->tokens);
    return client;
}

void node_client_free(struct node_client *client)
{
    if (!client)
        return;
    http_client_free(client->http);
    for (enum token_use use = 0; use < TOKEN_USES; use++)
        free(client->authorization[use]);
    free(client);
}

void node_client_set_tokens(struct node_client *client, const struct tokens *tokens)
{
    for (enum token_use use = 0; use < TOKEN_USES; use++) {
        free(client->authorization[use]);
        client->authorization[use] = node_api_authorization(tokens_choose(tokens, use));
    }
}

struct http_call *node_client_call(struct node_client *client, enum token_use use,
                                   struct http_call_config config)
{
    const char *headers[] = {client->authorization[use], NULL};
    config.headers = headers;
    return http_call_start(client->http, &config);
}
