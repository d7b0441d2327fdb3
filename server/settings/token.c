#include "settings/token.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/check.h"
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

static bool add_line(struct text_list *list, const char *line, struct error *error)
{
    if (*line == '\0')
        return true;
    if (list->count == LIMIT_TOKENS)
        return error_set(error, ERROR_INVALID, "a file holds at most %d tokens", LIMIT_TOKENS);
    if (!token_check(line, error))
        return false;
    text_list_add(list, check_alloc(strdup(line)));
    return true;
}

bool tokens_read_file(struct text_list *list, const char *file, struct error *error)
{
    char *text = text_file_read(file, error);
    if (text == NULL)
        return false;
    bool good = true;
    char *rest = text;
    for (size_t line = 1; good && rest != NULL; line++)
        good = add_line(list, text_trim(strsep(&rest, "\n")), error) ||
               error_prefix(error, "%s:%zu", file, line);
    free(text);
    return good &&
           (list->count > 0 || error_set(error, ERROR_INVALID, "%s: the token is empty", file));
}

bool tokens_check_distinct(const struct tokens *tokens, struct error *error)
{
    for (size_t i = 0; i < tokens->admin.count; i++)
        for (size_t j = 0; j < tokens->read.count; j++)
            if (strcmp(tokens->admin.items[i], tokens->read.items[j]) == 0)
                return error_set(
                    error, ERROR_INVALID,
                    "token and read-token must differ, or readers could change everything");
    return true;
}

/* A pipe, such as the shell's <(...), has given all that it had, and opening one may block. */
static bool can_be_read_again(const char *file)
{
    struct stat status;
    return file != NULL && (stat(file, &status) != 0 || S_ISREG(status.st_mode));
}

static bool read_again(struct text_list *list, const struct text_list *at_start, const char *file,
                       struct error *error)
{
    if (can_be_read_again(file))
        return tokens_read_file(list, file, error);
    for (size_t i = 0; i < at_start->count; i++)
        text_list_add(list, check_alloc(strdup(at_start->items[i])));
    return true;
}

bool tokens_read_again(struct tokens *tokens, const struct settings *settings, struct error *error)
{
    *tokens = (struct tokens){0};
    return read_again(&tokens->admin, &settings->tokens.admin, settings->token_file, error) &&
           read_again(&tokens->read, &settings->tokens.read, settings->read_token_file, error);
}

void tokens_free(struct tokens *tokens)
{
    text_list_clear(&tokens->admin);
    text_list_clear(&tokens->read);
}

char *tokens_choose(const struct tokens *tokens, enum token_use use)
{
    const struct text_list *list =
        use == TOKEN_TO_READ && tokens->read.count > 0 ? &tokens->read : &tokens->admin;
    return list->count > 0 ? check_alloc(strdup(list->items[0])) : NULL;
}

char *token_to_send(const struct settings *settings, enum token_use use)
{
    struct tokens now;
    bool usable = tokens_read_again(&now, settings, NULL);
    char *token = tokens_choose(usable ? &now : &settings->tokens, use);
    tokens_free(&now);
    return token;
}
