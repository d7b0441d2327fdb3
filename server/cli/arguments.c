#include "cli/arguments.h"

#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/text.h"
#include "settings/suggest.h"

void command_list_flags(const struct command *command,
                        const struct setting *rows[static COMMAND_FLAGS])
{
    const struct setting *tables[] = {command->flags, node_setting_table, group_setting_table};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const struct setting *row = tables[i]; row != NULL && row->name != NULL; row++) {
            if (i == 0 || (row->topics & command->topics) != 0) {
                CHECK(count + 1 < COMMAND_FLAGS);
                rows[count++] = row;
            }
        }
    }
    rows[count] = NULL;
}

bool word_may_be_secret(const char *word)
{
    return strstr(word, "://") != NULL || strstr(word, "password") != NULL;
}

static const struct setting *find_flag(const struct command *command, const char *word,
                                       struct error *error)
{
    char flag[SETTING_TEXT_SIZE] = {0};
    memcpy(flag, word, (size_t)(strcspn(word, "=:") < 40 ? strcspn(word, "=:") : 40));
    const char *name = flag + strspn(flag, "-");
    const struct setting *rows[COMMAND_FLAGS];
    command_list_flags(command, rows);
    struct suggestion suggestion = {.typed = name};
    for (const struct setting **row = rows; *row != NULL; row++) {
        if (name == flag + 2 && strcmp((*row)->name, name) == 0 && word[strlen(flag)] != ':')
            return *row;
        suggestion_offer(&suggestion, (*row)->name);
    }
    suggestion_offer(&suggestion, "help");
    error_set(error, ERROR_INVALID, "%s has no flag %s", command->name, flag);
    suggestion_append(&suggestion, "--", error);
    return NULL;
}

/* Takes the flag at `**words` and, if it is a word of its own, moves on to its value. */
static bool take_flag(struct arguments *arguments, const struct command *command, char ***words,
                      struct error *error)
{
    const struct setting *row = find_flag(command, **words, error);
    if (row == NULL)
        return false;
    const char *text = strchr(**words, '=');
    const char *next = (*words)[1];
    if (text != NULL)
        text++;
    else if (row->kind == SETTING_SWITCH)
        text = "true";
    else if (next != NULL && strncmp(next, "--", 2) != 0)
        text = *++*words;
    else
        return error_set(error, ERROR_INVALID, "--%s needs a value", row->name);
    arguments->flags[arguments->flag_count++] = (struct given_flag){.row = row, .text = text};
    return true;
}

static bool fill_options(const struct arguments *arguments, const struct command *command,
                         struct error *error)
{
    for (const struct setting *row = command->flags; row != NULL && row->name != NULL; row++) {
        bool given = false;
        for (size_t i = 0; i < arguments->flag_count; i++) {
            const struct given_flag *flag = &arguments->flags[i];
            given = given || flag->row == row;
            if (flag->row == row && !setting_parse(row, arguments->options, flag->text, error))
                return error_prefix(error, "--%s", row->name);
        }
        if (!given && row->from_environment &&
            !setting_read_variable(row, arguments->options, error))
            return false;
    }
    return true;
}

static bool check_operands(const struct arguments *arguments, const struct command *command,
                           int count, struct error *error)
{
    const char *usage = command->operands == NULL ? "" : command->operands;
    for (int i = 0; i < count; i++)
        if (strstr(arguments->operands[i], "://") != NULL)
            return error_set(error, ERROR_INVALID, "a URI belongs after a flag, such as --db");
    if (count > command->max_operands) {
        const char *extra = arguments->operands[command->max_operands];
        return error_set(error, ERROR_INVALID,
                         "unexpected argument \"%.60s\"; see pgbaton %s --help",
                         word_may_be_secret(extra) ? "..." : extra, command->name);
    }
    bool lacks_program =
        command->takes_program && (arguments->program == NULL || arguments->program[0] == NULL);
    if (count < command->min_operands || lacks_program)
        return error_set(error, ERROR_INVALID, "usage: pgbaton %s %s", command->name, usage);
    const char *what = strncmp(usage, "ID", 2) == 0 ? "the node's name" : "the group's name";
    return count == 0 || text_check_name(what, arguments->operands[0], error);
}

bool arguments_parse(struct arguments *arguments, const struct command *command, char **words,
                     struct error *error)
{
    size_t word_count = 0;
    while (words[word_count] != NULL)
        word_count++;
    *arguments = (struct arguments){
        .flags = check_alloc(calloc(word_count + 1, sizeof *arguments->flags)),
        .options = check_alloc(calloc(1, command->options_size + 1)),
        .operands = check_alloc(calloc(word_count + 2, sizeof(char *))),
    };
    setting_fill_defaults(command->flags, arguments->options);
    int count = 0;
    bool flags_ended = false;
    for (; *words != NULL && arguments->program == NULL; words++) {
        char *word = *words;
        if (flags_ended || word[0] != '-' || word[1] == '\0') {
            if (command->takes_program && count == command->max_operands)
                arguments->program = words;
            else
                arguments->operands[count++] = word;
        } else if (strcmp(word, "--") == 0) {
            flags_ended = true;
            if (command->takes_program)
                arguments->program = words + 1;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            arguments->wants_help = true;
            return true;
        } else if (!take_flag(arguments, command, &words, error)) {
            return false;
        }
    }
    return check_operands(arguments, command, count, error) &&
           fill_options(arguments, command, error);
}

void arguments_free(struct arguments *arguments, const struct command *command)
{
    setting_free_fields(command->flags, arguments->options);
    free(arguments->options);
    free(arguments->flags);
    free((void *)arguments->operands);
}

void arguments_hide_secrets(const struct arguments *arguments, char **words, char **title)
{
    for (size_t i = 0; i < arguments->flag_count; i++) {
        const struct given_flag *flag = &arguments->flags[i];
        for (size_t w = 0; flag->row->secret && words[w] != NULL; w++) {
            size_t size = strlen(flag->text);
            size_t word_size = strlen(words[w]);
            if (words[w] + word_size == flag->text + size)
                memset(title[w] + word_size - size, '*', size);
        }
    }
}
