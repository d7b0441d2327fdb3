#include <stdio.h>
#include <stdlib.h>

#include "app/admin.h"
#include "cli/admin/group_view.h"
#include "cli/api_client.h"
#include "cli/command.h"

#define PAGE_GROUPS 250

struct options {
    bool json;
    bool leaderless;
    char *url;
};

static const struct setting flags[] = {
    JSON_FLAG(struct options),
    {.name = "leaderless",
     .kind = SETTING_SWITCH,
     .offset = offsetof(struct options, leaderless),
     .help = "list only the groups that have no leader"},
    {.name = "url",
     .kind = SETTING_TEXT,
     .offset = offsetof(struct options, url),
     .min = 1,
     .placeholder = "URL",
     .secret = true,
     .help = "ask this node instead of the database"},
    {0},
};

struct source {
    const char *url; /* NULL for the database */
    bool leaderless;
    struct api_client api;
    struct admin admin;
};

static cJSON *get(struct source *source, const char *before, const char *name, const char *expected,
                  struct error *error)
{
    char *url = node_api_url(source->url, before, name, "");
    cJSON *reply = api_client_get(&source->api, url, expected, error);
    free(url);
    return reply;
}

/* `after` is empty for the first page. */
static cJSON *fetch_page(struct source *source, const char *after, struct error *error)
{
    if (source->url != NULL) {
        char path[sizeof "/groups?limit=1000&leaderless=false&after="];
        snprintf(path, sizeof path, "/groups?limit=%d&leaderless=%s&after=", PAGE_GROUPS,
                 source->leaderless ? "true" : "false");
        return get(source, path, after, "groups", error);
    }
    struct group_page page = {
        .after = after, .limit = PAGE_GROUPS, .leaderless = source->leaderless};
    return admin_run(&source->admin, operation_list_groups(page), error);
}

/* JSON goes out page by page, so that memory does not grow with the number of groups. */
static bool show_all(struct source *source, bool json, struct table *table, struct error *error)
{
    size_t count = 0;
    cJSON *page = fetch_page(source, "", error);
    if (page != NULL && json)
        printf("{\"groups\":[");
    while (page != NULL) {
        cJSON *group = NULL;
        cJSON_ArrayForEach (group, json_member(page, "groups")) {
            if (json) {
                printf("%s", count > 0 ? "," : "");
                print_json(group, "");
            } else {
                group_view_add_row(table, group);
            }
            count++;
        }
        const char *next = json_text(page, "next", NULL);
        cJSON *following = next == NULL ? NULL : fetch_page(source, next, error);
        cJSON_Delete(page);
        page = following;
        if (next == NULL) {
            if (json)
                printf("],\"total\":%zu}\n", count);
            else if (count > 0)
                table_print(table);
            else
                print_line("no groups%s", source->leaderless ? " without a leader" : "");
            return true;
        }
    }
    return false;
}

static bool show_one(struct source *source, const char *name, bool json, struct error *error)
{
    cJSON *group = source->url != NULL
                       ? get(source, "/groups/", name, "services", error)
                       : admin_run(&source->admin, operation_show_group(name), error);
    if (group == NULL)
        return false;
    if (json)
        print_json(group, "\n");
    else
        group_view_print(group);
    cJSON_Delete(group);
    return true;
}

static bool status(struct invocation *invocation, struct error *error)
{
    const struct options *options = invocation->options;
    const char *group = invocation->operands[0];
    if (group != NULL && options->leaderless)
        return error_set(error, ERROR_INVALID, "give either GROUP or --leaderless, not both");
    struct source source = {.url = options->url,
                            .leaderless = options->leaderless,
                            .admin.settings = invocation->settings};
    if (source.url != NULL && !api_client_open(&source.api, invocation->settings, error))
        return false;
    struct table table;
    table_start(&table, GROUP_ROW_HEADING);
    bool good = group != NULL ? show_one(&source, group, options->json, error)
                              : show_all(&source, options->json, &table, error);
    table_free(&table);
    admin_close(&source.admin);
    api_client_close(&source.api);
    return good;
}

const struct command command_status = {
    .name = "status",
    .operands = "[GROUP]",
    .summary = "show leaders and candidates",
    .description = "Without GROUP it lists every group of the path. It says why a group has no "
                   "leader, and which settings differ among its candidates.",
    .example = "pgbaton status\npgbaton status orders --url http://node-a:7420 --json",
    .rank = 50,
    .max_operands = 1,
    .topics = SETTINGS_DATABASE | SETTINGS_CLIENT,
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = status,
};
