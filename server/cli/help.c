#include "cli/help.h"

#include <stdio.h>
#include <string.h>

#include "cli/arguments.h"

#define WIDTH 100
#define FLAG_COLUMN 32

const char help_about[] =
    "pgbaton keeps exactly one of several replicas active, using only a PostgreSQL database.";

const char help_settings[] =
    "A setting comes from its flag, else from PGBATON_NAME (PGBATON_LOG_FORMAT for --log-format), "
    "else from the --config file. A DURATION is 500ms, 10s, 2m or a number of seconds. A SIZE is "
    "64MiB, 64MB or a number of bytes.";

static bool comes_before(const struct command *a, const struct command *b)
{
    return a->rank != b->rank ? a->rank < b->rank : strcmp(a->name, b->name) < 0;
}

const struct command *command_next(const struct command *previous)
{
    const struct command *next = NULL;
    for (const struct command *const *at = commands; *at != NULL; at++)
        if (!(*at)->hidden && (previous == NULL || comes_before(previous, *at)) &&
            (next == NULL || comes_before(*at, next)))
            next = *at;
    return next;
}

void help_describe(const struct setting *row, char text[static HELP_TEXT_SIZE])
{
    bool has_default = row->fallback != NULL;
    (void)snprintf(text, HELP_TEXT_SIZE, "%s%s%s%s%s", row->help,
                   row->kind == SETTING_LIST ? "; may be repeated" : "",
                   has_default ? " (default " : "", has_default ? row->fallback : "",
                   has_default ? ")" : "");
}

/* The cursor is at `column`; the text starts at `indent`. */
static void print_wrapped(const char *text, int column, int indent)
{
    if (column > 0 && column + 2 > indent) {
        putchar('\n');
        column = 0;
    }
    while (*text != '\0') {
        int size = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + size > WIDTH) {
            putchar('\n');
            column = 0;
        }
        column += printf("%*s%.*s", column > indent ? 1 : indent - column, "", size, text);
        text += size;
        if (*text == '\n') {
            printf("\n\n");
            column = 0;
        }
        text += strspn(text, " \n");
    }
    putchar('\n');
}

void help_print_overview(void)
{
    printf("%s\n\nUsage: pgbaton COMMAND [FLAG]...\n\nCommands:\n", help_about);
    for (const struct command *at = command_next(NULL); at != NULL; at = command_next(at)) {
        int column = printf("  %-8s %s", at->name, at->operands == NULL ? "" : at->operands);
        print_wrapped(at->summary, column, 38);
    }
    printf("\n\"pgbaton COMMAND --help\" lists a command's flags. \"pgbaton --version\" prints the "
           "version.\n");
}

void help_print_command(const struct command *command)
{
    printf("pgbaton %s: %s\n\nUsage: pgbaton %s [FLAG]...%s%s\n\n", command->name, command->summary,
           command->name, command->operands == NULL ? "" : " ",
           command->operands == NULL ? "" : command->operands);
    if (command->description != NULL) {
        print_wrapped(command->description, 0, 0);
        putchar('\n');
    }
    printf("Flags:\n");
    const struct setting *rows[COMMAND_FLAGS];
    command_list_flags(command, rows);
    for (const struct setting **row = rows; *row != NULL; row++) {
        char placeholder[SETTING_TEXT_SIZE];
        char text[HELP_TEXT_SIZE];
        setting_placeholder(*row, placeholder);
        help_describe(*row, text);
        print_wrapped(text, printf("  --%s %s", (*row)->name, placeholder), FLAG_COLUMN);
    }
    print_wrapped("print this help", printf("  -h, --help"), FLAG_COLUMN);
    if (command->topics != 0) {
        putchar('\n');
        print_wrapped(help_settings, 0, 0);
    }
    if (command->example != NULL)
        printf("\nExamples:\n");
    for (const char *line = command->example; line != NULL && *line != '\0';) {
        int size = (int)strcspn(line, "\n");
        printf("  %.*s\n", size, line);
        line += size + (line[size] == '\n');
    }
}
