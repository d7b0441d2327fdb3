/* The words after a command's name. */
#pragma once

#include <stdbool.h>

#include "cli/command.h"
#include "settings/load.h"

#define COMMAND_FLAGS 64

/* Its texts point into the words. */
struct arguments {
    struct given_flag *flags;
    size_t flag_count;
    void *options;
    char **operands;
    char **program;
    bool wants_help;
};

/* Lists the flags of `command`, its own first, and ends the list with NULL. */
void command_list_flags(const struct command *command,
                        const struct setting *rows[static COMMAND_FLAGS]);

/* Reads `words`, which end with NULL. Call arguments_free() after a failure too. */
bool arguments_parse(struct arguments *arguments, const struct command *command, char **words,
                     struct error *error);
void arguments_free(struct arguments *arguments, const struct command *command);

/* Overwrites the values of secret flags in `title`: the originals of `words`, which ps shows. */
void arguments_hide_secrets(const struct arguments *arguments, char **words, char **title);

/* Whether `word` may be a connection string, which no message may repeat. */
bool word_may_be_secret(const char *word);
