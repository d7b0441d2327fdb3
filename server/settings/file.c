#include "settings/file.h"

#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/limits.h"
#include "base/text.h"
#include "settings/ini.h"
#include "settings/suggest.h"
#include "settings/table.h"
#include "settings/text_file.h"

enum section {
    SECTION_NONE,
    SECTION_NODE,
    SECTION_GROUP,
    SECTION_SERVICE,
};

/* The file is walked twice, since [node] gives every group its defaults wherever it stands. */
struct reader {
    struct settings *settings;
    bool node_pass;
    enum section section;
    uint64_t seen_node_rows; /* a bit per row, in the present section */
    uint64_t seen_group_rows;
    int node_line;
};

static bool add_group(struct settings *settings, const char *name, int line, struct error *error)
{
    if (!text_check_name("the group's name", name, error))
        return false;
    if (settings->group_count == LIMIT_GROUPS)
        return error_set(error, ERROR_INVALID, "more than %d groups", LIMIT_GROUPS);
    settings->groups =
        array_grow(settings->groups, settings->group_count, sizeof *settings->groups);
    settings->groups[settings->group_count++] =
        (struct configured_group){.name = check_alloc(strdup(name)), .line = line};
    return true;
}

static struct group_settings *settings_of_last_group(struct settings *settings)
{
    struct configured_group *group = &settings->groups[settings->group_count - 1];
    if (group->settings == NULL) {
        group->settings = check_alloc(malloc(sizeof *group->settings));
        *group->settings = settings->group;
    }
    return group->settings;
}

static bool add_service(struct settings *settings, const char *name, int line, struct error *error)
{
    const char *slash = strchr(name, '/');
    if (slash == NULL)
        return error_set(error, ERROR_INVALID, "expected [service GROUP/NAME]");
    if (settings->service_count == LIMIT_SERVICES)
        return error_set(error, ERROR_INVALID, "more than %d services", LIMIT_SERVICES);
    size_t group_size = (size_t)(slash - name);
    while (group_size > 0 && name[group_size - 1] == ' ')
        group_size--;
    struct configured_service service = {
        .group = check_alloc(strndup(name, group_size)),
        .name = check_alloc(strdup(slash + 1 + strspn(slash + 1, " "))),
        .line = line,
    };
    settings->services = array_grow(settings->services, settings->service_count, sizeof service);
    settings->services[settings->service_count++] = service;
    return text_check_name("the group's name", service.group, error) &&
           text_check_name("the service's name", service.name, error);
}

static bool visit_section(void *user, const char *kind, const char *name, int line,
                          struct error *error)
{
    struct reader *reader = user;
    reader->seen_node_rows = reader->seen_group_rows = 0;
    if (strcmp(kind, "group") == 0) {
        reader->section = SECTION_GROUP;
        return reader->node_pass || add_group(reader->settings, name, line, error);
    }
    if (strcmp(kind, "service") == 0) {
        reader->section = SECTION_SERVICE;
        return reader->node_pass || add_service(reader->settings, name, line, error);
    }
    if (strcmp(kind, "node") != 0 || name[0] != '\0') {
        return error_set(error, ERROR_INVALID,
                         "unknown section; expected [node], [group NAME] or [service GROUP/NAME]");
    }
    if (reader->node_line != 0 && reader->node_line != line)
        return error_set(error, ERROR_INVALID, "[node] is already on line %d", reader->node_line);
    reader->section = SECTION_NODE;
    reader->node_line = line;
    return true;
}

static bool set_command(struct configured_service *service, const char *key, const char *command,
                        struct error *error)
{
    if (strcmp(key, "command") != 0) {
        return error_set(error, ERROR_INVALID,
                         "unknown key \"%.40s\"; a service has only a command", key);
    }
    if (service->command != NULL)
        return error_set(error, ERROR_INVALID, "command is set twice in this section");
    if (command[0] == '\0' || command[0] == '#' || command[0] == ';')
        return error_set(error, ERROR_INVALID, "the command is empty");
    if (command[strlen(command) - 1] == '\\')
        return error_set(error, ERROR_INVALID, "a command cannot continue on the next line");
    service->command = check_alloc(strdup(command));
    return true;
}

static bool refuse_key(const char *key, struct error *error)
{
    if (strcmp(key, "command") == 0)
        return error_set(error, ERROR_INVALID, "command belongs under [service GROUP/NAME]");
    if (strcmp(key, "group") == 0)
        return error_set(error, ERROR_INVALID, "a group is a section: write [group NAME]");
    if (strcmp(key, "config") == 0)
        return error_set(error, ERROR_INVALID, "one settings file cannot name another");
    if (setting_find(node_setting_table, key) != NULL)
        return error_set(error, ERROR_INVALID, "%s belongs under [node]", key);
    struct suggestion suggestion = {.typed = key};
    suggestion_offer_rows(&suggestion, node_setting_table, 0);
    suggestion_offer_rows(&suggestion, group_setting_table, 0);
    error_set(error, ERROR_INVALID, "unknown key \"%.40s\"", key);
    return suggestion_append(&suggestion, "", error);
}

static bool set_row(const struct setting *table, const struct setting *row, uint64_t *seen,
                    void *base, const char *value, struct error *error)
{
    uint64_t bit = UINT64_C(1) << (size_t)(row - table);
    if ((*seen & bit) != 0 && row->kind != SETTING_LIST)
        return error_set(error, ERROR_INVALID, "%s is set twice in this section", row->name);
    *seen |= bit;
    return setting_parse(row, base, value, error) || error_prefix(error, "%s", row->name);
}

static bool visit_entry(void *user, const char *key, const char *value, const char *raw,
                        struct error *error)
{
    struct reader *reader = user;
    struct settings *settings = reader->settings;
    bool in_node = reader->section == SECTION_NODE;
    if (reader->section == SECTION_NONE)
        return error_set(error, ERROR_INVALID, "a key before the first section; put [node] above");
    if (in_node != reader->node_pass)
        return true;
    if (reader->section == SECTION_SERVICE)
        return set_command(&settings->services[settings->service_count - 1], key, raw, error);
    const struct setting *row = setting_find(group_setting_table, key);
    if (row != NULL) {
        struct group_settings *group =
            in_node ? &settings->group : settings_of_last_group(settings);
        return set_row(group_setting_table, row, &reader->seen_group_rows, group, value, error);
    }
    row = setting_find(node_setting_table, key);
    if (row == NULL || !in_node || strcmp(key, "config") == 0)
        return refuse_key(key, error);
    return set_row(node_setting_table, row, &reader->seen_node_rows, settings, value, error);
}

static int compare_groups(const void *left, const void *right)
{
    const struct configured_group *a = left;
    const struct configured_group *b = right;
    int order = strcmp(a->name, b->name);
    return order != 0 ? order : a->line - b->line;
}

static int compare_service_names(const struct configured_service *a,
                                 const struct configured_service *b)
{
    int order = strcmp(a->group, b->group);
    return order != 0 ? order : strcmp(a->name, b->name);
}

static int compare_services(const void *left, const void *right)
{
    const struct configured_service *a = left;
    const struct configured_service *b = right;
    int order = compare_service_names(a, b);
    return order != 0 ? order : a->line - b->line;
}

static bool sort_groups(struct settings *settings, const char *file, struct error *error)
{
    struct configured_group *groups = settings->groups;
    if (groups != NULL)
        qsort(groups, settings->group_count, sizeof *groups, compare_groups);
    for (size_t i = 1; groups != NULL && i < settings->group_count; i++) {
        if (strcmp(groups[i - 1].name, groups[i].name) == 0) {
            return error_set(error, ERROR_INVALID, "%s:%d: [group %s] is already on line %d", file,
                             groups[i].line, groups[i].name, groups[i - 1].line);
        }
    }
    return true;
}

/* Sorts a copy: services start in the order of the file. */
static bool check_services(const struct settings *settings, const char *file, struct error *error)
{
    size_t count = settings->service_count;
    if (count == 0)
        return true;
    struct configured_service *sorted = check_alloc(calloc(count, sizeof *sorted));
    memcpy(sorted, settings->services, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_services);
    bool good = true;
    for (const struct configured_service *at = sorted; good && at < sorted + count; at++) {
        if (at > sorted && compare_service_names(at - 1, at) == 0) {
            good = error_set(error, ERROR_INVALID, "%s:%d: [service %s/%s] is already on line %d",
                             file, at->line, at->group, at->name, at[-1].line);
        } else if (at->command == NULL) {
            good = error_set(error, ERROR_INVALID, "%s:%d: [service %s/%s] has no command", file,
                             at->line, at->group, at->name);
        }
    }
    free(sorted);
    return good;
}

bool settings_read_file(struct settings *settings, const char *file, struct error *error)
{
    static const struct ini_visitor visitor = {.section = visit_section, .entry = visit_entry};
    char *text = text_file_read(file, error);
    struct reader node_pass = {.settings = settings, .node_pass = true};
    struct reader other_pass = {.settings = settings};
    bool good = text != NULL && ini_walk(file, text, &visitor, &node_pass, error) &&
                ini_walk(file, text, &visitor, &other_pass, error) &&
                sort_groups(settings, file, error) && check_services(settings, file, error);
    free(text);
    return good;
}
