#include "settings/token.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "base/text.h"
#include "settings/text_file.h"

bool token_check(const char *token, struct error *error)
{
    if (token[0] == '\0')
        return error_set(error, ERROR_INVALID, "the token is empty");
    if (strlen(token) > LIMIT_TOKEN_BYTES) {
        return error_set(error, ERROR_INVALID, "the token is longer than %d bytes",
                         LIMIT_TOKEN_BYTES);
    }
    for (size_t i = 0; token[i] != '\0'; i++) {
        if (!isgraph((unsigned char)token[i])) {
            return error_set(error, ERROR_INVALID,
                             "a token is one word of printable ASCII; byte %zu is not", i + 1);
        }
    }
    return true;
}

char *token_read(const char *file, struct error *error)
{
    char *token = text_file_read(file, error);
    if (token == NULL)
        return NULL;
    if (!token_check(text_trim(token), error)) {
        error_prefix(error, "%s", file);
        free(token);
        return NULL;
    }
    return token;
}
