/* A command is one file, cli/commands/NAME.c, that defines `const struct command command_NAME`.
 * The build lists them; parsing, --help, shell completion and the man page come from these fields.
 * Before a command runs, its settings are loaded, the log is configured and SIGPIPE is ignored. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "settings/settings.h"

struct invocation {
    const struct settings *settings;
    const void *options; /* the command's own flags: `options_size` bytes, filled by `flags` */
    char **operands;     /* ends with NULL, so an optional one that is missing is NULL */
    char **program;      /* with `takes_program`: COMMAND and its ARGs; ends with NULL */
    int exit_status;     /* optional: replaces the status that main() would pick */
};

struct command {
    const char *name;
    const char *operands;    /* for help: "GROUP -- COMMAND [ARG]..."; NULL for none */
    const char *summary;     /* one line, starting in lower case, with no full stop */
    const char *description; /* optional sentences; help wraps them, and "\n" starts a paragraph */
    const char *example;     /* optional; one command a line */
    int rank;                /* its place in help: serve 10, run 20, ... doctor 120 */
    bool hidden;

    /* Operands are names. A leading GROUP, [GROUP] or ID in `operands` is checked as one. */
    int min_operands;
    int max_operands;
    bool takes_program; /* COMMAND must follow the operands, usually after "--" */

    unsigned topics;             /* enum settings_topic; with 0, only the defaults are loaded */
    const struct setting *flags; /* its own, or NULL */
    size_t options_size;

    /* True is exit status 0. On false main() reports `error`, unless its text is empty, and exits
     * with 2 for ERROR_INVALID and 1 for any other kind. */
    bool (*run)(struct invocation *invocation, struct error *error);
};

/* In no order; ends with NULL. */
extern const struct command *const commands[];
