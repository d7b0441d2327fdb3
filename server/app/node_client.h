/* A node's calls to other nodes. They carry its token, and trust its `tls-ca`. */
#pragma once

#include "client/http_client.h"
#include "settings/token.h"

struct node_client;

struct node_client *node_client_new(uv_loop_t *loop, const struct settings *settings);

/* Cancels the calls that are left. NULL is fine. */
void node_client_free(struct node_client *client);

/* Further calls carry these tokens. */
void node_client_set_tokens(struct node_client *client, const struct tokens *tokens);

/* http_call_start(), with the token in place of `config.headers`. */
struct http_call *node_client_call(struct node_client *client, enum token_use use,
                                   struct http_call_config config);
