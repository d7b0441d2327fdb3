#include "cli/admin/group_view.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void append(char text[static ERROR_TEXT_SIZE], const char *separator, const char *part)
{
    size_t used = strlen(text);
    (void)snprintf(text + used, ERROR_TEXT_SIZE - used, "%s%s", used > 0 ? separator : "", part);
}

static bool guard_has_expired(const cJSON *group)
{
    int64_t session = field_number(field_item(group, "guard"), "session");
    const cJSON *candidate = NULL;
    cJSON_ArrayForEach (candidate, field_item(group, "candidates"))
        if (field_number(candidate, "session") == session)
            return field_number(candidate, "lease_left_ms") == 0;
    return false;
}

void group_view_delay(const cJSON *group, char text[static ERROR_TEXT_SIZE])
{
    const char *blocker = field_text(group, "blocked_by", NULL);
    const char *main = field_text(field_item(group, "main"), "id", NULL);
    const char *guard = field_text(field_item(group, "guard"), "id", NULL);
    int64_t quiet_ms = field_number(group, "quiet_ms");
    text[0] = '\0';
    if (field_item(group, "leader_id") != NULL || field_item(group, "candidates") == NULL)
        return;
    if (blocker != NULL) {
        (void)snprintf(text, ERROR_TEXT_SIZE, "blocked by a fenced transaction: %s", blocker);
    } else if (guard != NULL && guard_has_expired(group)) {
        (void)snprintf(text, ERROR_TEXT_SIZE, "the lease of %s has expired", guard);
    } else if (guard != NULL) {
        (void)snprintf(text, ERROR_TEXT_SIZE, "%s is closing its services", guard);
    } else if (quiet_ms > 0) {
        (void)snprintf(text, ERROR_TEXT_SIZE, "the database is newly started; no leader for %.1fs",
                       (double)quiet_ms / 1000);
    } else if (main != NULL) {
        (void)snprintf(text, ERROR_TEXT_SIZE, "%s is taking over", main);
    } else {
        bool any = cJSON_GetArraySize(field_item(group, "candidates")) > 0;
        append(text, "", any ? "no candidate can lead" : "no candidates");
    }
}

void group_view_add_row(struct table *table, const cJSON *group)
{
    char note[ERROR_TEXT_SIZE];
    group_view_delay(group, note);
    const cJSON *differ = field_item(group, "settings_differ");
    const cJSON *name = NULL;
    cJSON_ArrayForEach (name, differ) {
        if (name == differ->child)
            append(note, "; ", "settings differ:");
        append(note, name == differ->child ? " " : ", ",
               cJSON_IsString(name) ? name->valuestring : "?");
    }
    table_add_field(table, group, "group");
    table_add_field(table, group, "leader_id");
    table_add_field(table, group, "leader_epoch");
    table_add_field(table, group, "since");
    table_add(table, "%d", cJSON_GetArraySize(field_item(group, "candidates")));
    table_add(table, "%s", note);
}

static void add_candidate(struct table *table, const cJSON *group, const cJSON *candidate)
{
    int64_t session = field_number(candidate, "session");
    bool main = field_number(field_item(group, "main"), "session") == session;
    bool guard = field_number(field_item(group, "guard"), "session") == session;
    char note[ERROR_TEXT_SIZE] = "";
    if (field_is_true(candidate, "drained"))
        append(note, ", ", "drained");
    if (!field_is_true(candidate, "ready"))
        append(note, ", ", "not ready");
    table_add_field(table, candidate, "id");
    table_add(table, "%s",
              field_number(candidate, "lease_left_ms") == 0 ? "expired"
              : main                                        ? (guard ? "leading" : "acquiring")
              : guard                                       ? "closing"
                                                            : "standby");
    table_add_field(table, candidate, "priority");
    table_add_lease(table, candidate);
    table_add_field(table, candidate, "host");
    table_add_field(table, candidate, "url");
    table_add(table, "%s", note);
}

static void print_difference(const cJSON *group, const char *setting)
{
    char values[ERROR_TEXT_SIZE] = "";
    const cJSON *candidate = NULL;
    cJSON_ArrayForEach (candidate, field_item(group, "candidates")) {
        append(values, ", ", field_text(candidate, "id", "?"));
        append(values, " has ", field_text(field_item(candidate, "settings"), setting, "none"));
    }
    output_line("warning: %s differs among the candidates: %s", setting, values);
}

static void print_services(const cJSON *services)
{
    struct table table;
    table_start(&table, "SERVICE|KIND|STATE");
    const cJSON *service = NULL;
    cJSON_ArrayForEach (service, services) {
        table_add_field(&table, service, "name");
        table_add_field(&table, service, "kind");
        table_add_field(&table, service, "state");
    }
    putchar('\n');
    table_print(&table);
    table_free(&table);
}

void group_view_print(const cJSON *group)
{
    const char *name = field_text(group, "group", "?");
    const char *leader = field_text(group, "leader_id", NULL);
    char delay[ERROR_TEXT_SIZE];
    group_view_delay(group, delay);
    if (field_item(group, "partial") != NULL) {
        output_line("%s: the node cannot reach the database; it is %s", name,
                    field_text(field_item(group, "status"), "state", "no candidate"));
    } else if (leader != NULL) {
        output_line("%s: %s leads with epoch %" PRId64 " since %s", name, leader,
                    field_number(group, "leader_epoch"), field_text(group, "since", "?"));
    } else {
        output_line("%s: no leader: %s", name, delay);
    }
    struct table table;
    table_start(&table, "NODE|STATE|PRIORITY|LEASE LEFT|HOST|URL|NOTE");
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, field_item(group, "candidates"))
        add_candidate(&table, group, item);
    if (table.cells.count > table.columns) {
        putchar('\n');
        table_print(&table);
    }
    table_free(&table);
    if (cJSON_GetArraySize(field_item(group, "services")) > 0)
        print_services(field_item(group, "services"));
    cJSON_ArrayForEach (item, field_item(group, "settings_differ"))
        print_difference(group, cJSON_IsString(item) ? item->valuestring : "?");
}
