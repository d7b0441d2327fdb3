/* Bearer tokens. No error from here holds one. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "settings/settings.h"

/* Checks that `token` fits into an Authorization header. */
bool token_check(const char *token, struct error *error);

/* Adds the tokens in `file`, one a line, to the empty `list`. It fails if there is none. */
bool tokens_read_file(struct text_list *list, const char *file, struct error *error);

/* Fails if a token is of both kinds. */
bool tokens_check_distinct(const struct tokens *tokens, struct error *error);

/* The tokens of `settings`, with their files as they are now. Free them after a failure too. */
bool tokens_read_again(struct tokens *tokens, const struct settings *settings, struct error *error);
void tokens_free(struct tokens *tokens);

enum token_use {
    TOKEN_TO_READ,  /* the first read token if there is one, else the first token */
    TOKEN_TO_WRITE, /* the first token */
    TOKEN_USES,
};

/* A copy of the token that a client sends, or NULL if there is none. */
char *tokens_choose(const struct tokens *tokens, enum token_use use);

/* The same from the file as it is now or, if that is unusable, as it was at the start. */
char *token_to_send(const struct settings *settings, enum token_use use);
