#include <stdio.h>
#include <stdlib.h>

#include "cli/admin/print.h"
#include "cli/command.h"
#include "store/client.h"
#include "store/migration.h"

struct options {
    bool print;
    int64_t timeout_ms;
};

static const struct setting flags[] = {
    {.name = "print",
     .kind = SETTING_SWITCH,
     .offset = offsetof(struct options, print),
     .help = "print the SQL for psql instead of connecting"},
    {.name = "timeout",
     .kind = SETTING_DURATION,
     .offset = offsetof(struct options, timeout_ms),
     .help = "how long to keep trying while tables are in use",
     .fallback = "1m",
     .min = 1},
    {0},
};

static bool print_script(const char *schema, struct error *error)
{
    char *script = migration_script(schema, error);
    if (script == NULL)
        return false;
    (void)fputs(script, stdout);
    free(script);
    return true;
}

static bool migrate(struct invocation *invocation, struct error *error)
{
    const struct options *options = invocation->options;
    struct store_config config = settings_store(invocation->settings);
    if (options->print)
        return print_script(config.schema, error);
    struct client *client = client_open(&config, error);
    int before = 0;
    int after = 0;
    bool ok = client != NULL && client_migrate(client, options->timeout_ms, &before, &after, error);
    if (ok && client_warning(client)[0] != '\0')
        print_note("warning: %s", client_warning(client));
    client_close(client);
    if (!ok)
        return false;
    if (before == 0)
        printf("installed schema \"%s\" at version %d\n", config.schema, after);
    else if (before < after)
        printf("upgraded schema \"%s\" from version %d to %d\n", config.schema, before, after);
    else
        printf("schema \"%s\" is up to date, at version %d\n", config.schema, after);
    return true;
}

const struct command command_migrate = {
    .name = "migrate",
    .summary = "install or upgrade the schema, or print its SQL",
    .description = "Nodes do this by themselves when their role may. Use this command when it may "
                   "not. It is safe to repeat, and to run while nodes lead.",
    .example = "pgbaton migrate --db postgresql://owner@db.example.com/app\n"
               "pgbaton migrate --print > pgbaton.sql",
    .rank = 110,
    .topics = SETTINGS_DATABASE,
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = migrate,
};
