#include "settings/load.h"

#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "settings/file.h"
#include "settings/token.h"

struct sources {
    unsigned topics;
    const struct given_flag *flags;
    size_t flag_count;
};

static const char *variable_text(const char *name)
{
    const char *text = getenv(name);
    return text == NULL || text[0] == '\0' ? NULL : text;
}

static const char *row_variable(const struct setting *row)
{
    char name[SETTING_TEXT_SIZE];
    setting_variable(row, name);
    return variable_text(name);
}

static const char *row_flag(const struct sources *sources, const struct setting *row)
{
    const char *text = NULL;
    for (size_t i = 0; i < sources->flag_count; i++)
        if (sources->flags[i].row == row)
            text = sources->flags[i].text;
    return text;
}

bool setting_read_variable(const struct setting *row, void *base, struct error *error)
{
    char name[SETTING_TEXT_SIZE];
    setting_variable(row, name);
    const char *text = variable_text(name);
    if (text == NULL)
        return true;
    char *items = check_alloc(strdup(text));
    const char *separators = row->kind == SETTING_LIST ? "," : "";
    bool good = true;
    for (char *rest = items; good && rest != NULL;) {
        char *item = strsep(&rest, separators);
        good = setting_parse(row, base, item + strspn(item, " "), error);
    }
    free(items);
    return good || error_prefix(error, "%s", name);
}

static bool override_row(const struct sources *sources, const struct setting *row, void *base,
                         struct error *error)
{
    bool flagged = row_flag(sources, row) != NULL;
    if ((row->topics & sources->topics) == 0 || (!flagged && row_variable(row) == NULL))
        return true;
    if (row->kind == SETTING_LIST)
        text_list_clear((void *)((char *)base + row->offset));
    if (!flagged)
        return setting_read_variable(row, base, error);
    for (size_t i = 0; i < sources->flag_count; i++)
        if (sources->flags[i].row == row &&
            !setting_parse(row, base, sources->flags[i].text, error))
            return error_prefix(error, "--%s", row->name);
    return true;
}

static bool override(const struct sources *sources, const struct setting *table, void *base,
                     struct error *error)
{
    for (const struct setting *row = table; row->name != NULL; row++)
        if (!override_row(sources, row, base, error))
            return false;
    return true;
}

/* 2 for a flag, 1 for a variable, 0 for the file or the default. */
static int precedence(const struct sources *sources, const char *name)
{
    const struct setting *row = setting_find(node_setting_table, name);
    return row_flag(sources, row) != NULL ? 2 : row_variable(row) != NULL;
}

/* A token and its file are one setting, so the stronger source decides between them. */
static bool resolve_token(const struct sources *sources, const char *name, const char *file_name,
                          const char *token, char **file, struct text_list *list,
                          struct error *error)
{
    int lead = precedence(sources, name) - precedence(sources, file_name);
    if (*file != NULL && (token == NULL || lead < 0))
        return tokens_read_file(list, *file, error) || error_prefix(error, "%s", file_name);
    if (*file != NULL && lead == 0)
        return error_set(error, ERROR_INVALID, "set either %s or %s, not both", name, file_name);
    free(*file);
    *file = NULL;
    if (token != NULL)
        text_list_add(list, check_alloc(strdup(token)));
    return true;
}

static bool finish_node(const struct sources *sources, struct settings *settings,
                        struct error *error)
{
    const char *database_url = variable_text("DATABASE_URL");
    if (settings->db == NULL && database_url != NULL)
        settings->db = check_alloc(strdup(database_url));
    if (settings->listen == NULL && settings->parent == 0 &&
        (sources->topics & SETTINGS_SERVER) != 0)
        settings->listen = check_alloc(strdup(SETTINGS_SERVER_LISTEN));
    bool listens = (sources->topics & SETTINGS_LISTEN) != 0 && settings->listen != NULL;
    if (!listens && (sources->topics & SETTINGS_CLIENT) == 0)
        return true;
    if (listens && (settings->tls_cert == NULL) != (settings->tls_key == NULL))
        return error_set(error, ERROR_INVALID, "tls-cert and tls-key must be set together");
    struct tokens *tokens = &settings->tokens;
    return resolve_token(sources, "token", "token-file", settings->token, &settings->token_file,
                         &tokens->admin, error) &&
           resolve_token(sources, "read-token", "read-token-file", settings->read_token,
                         &settings->read_token_file, &tokens->read, error) &&
           (!listens || tokens_check_distinct(tokens, error));
}

static bool finish_groups(const struct sources *sources, struct settings *settings,
                          struct error *error)
{
    bool streams = (sources->topics & SETTINGS_STREAM) != 0;
    if (!override(sources, group_setting_table, &settings->group, error) ||
        (streams && !stream_options_check(&settings->group.stream, error)))
        return false;
    for (size_t i = 0; i < settings->group_count; i++) {
        struct configured_group *group = &settings->groups[i];
        if (group->settings == NULL)
            continue;
        if (!override(sources, group_setting_table, group->settings, error) ||
            (streams && !stream_options_check(&group->settings->stream, error))) {
            return error_prefix(error, "%s:%d: [group %s]", settings->config, group->line,
                                group->name);
        }
    }
    return true;
}

struct settings *settings_load(unsigned topics, const struct given_flag *flags, size_t flag_count,
                               struct error *error)
{
    const struct sources sources = {.topics = topics, .flags = flags, .flag_count = flag_count};
    struct settings *settings = check_alloc(calloc(1, sizeof *settings));
    setting_fill_defaults(node_setting_table, settings);
    setting_fill_defaults(group_setting_table, &settings->group);
    settings->group.feed_timeout_ms = -1;
    settings->group.rebalance_after_ms = -1;
    if (override_row(&sources, setting_find(node_setting_table, "config"), settings, error) &&
        (settings->config == NULL || settings_read_file(settings, settings->config, error)) &&
        override(&sources, node_setting_table, settings, error) &&
        finish_node(&sources, settings, error) && finish_groups(&sources, settings, error))
        return settings;
    settings_free(settings);
    return NULL;
}

void settings_free(struct settings *settings)
{
    if (settings == NULL)
        return;
    for (size_t i = 0; i < settings->group_count; i++) {
        free(settings->groups[i].name);
        free(settings->groups[i].settings);
    }
    for (size_t i = 0; i < settings->service_count; i++) {
        free(settings->services[i].group);
        free(settings->services[i].name);
        free(settings->services[i].command);
    }
    tokens_free(&settings->tokens);
    free(settings->groups);
    free(settings->services);
    setting_free_fields(node_setting_table, settings);
    free(settings);
}

struct store_config settings_store(const struct settings *settings)
{
    return (struct store_config){
        .db = settings->db,
        .schema = settings->schema,
        .path = settings->path == NULL ? "" : settings->path,
    };
}

static int compare_name(const void *name, const void *group)
{
    return strcmp(name, ((const struct configured_group *)group)->name);
}

const struct group_settings *settings_group(const struct settings *settings, const char *name)
{
    const struct configured_group *group =
        settings->groups == NULL
            ? NULL
            : bsearch(name, settings->groups, settings->group_count, sizeof *group, compare_name);
    return group == NULL || group->settings == NULL ? &settings->group : group->settings;
}
