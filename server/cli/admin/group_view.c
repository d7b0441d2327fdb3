#include "cli/admin/group_view.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "app/operation.h"
#include "cli/admin/witness_view.h"

static void append(char text[static ERROR_TEXT_SIZE], const char *separator, const char *part)
{
    size_t used = strlen(text);
    (void)snprintf(text + used, ERROR_TEXT_SIZE - used, "%s%s", used > 0 ? separator : "", part);
}

bool group_view_pin(const cJSON *group, char text[static ERROR_TEXT_SIZE])
{
    const cJSON *pin = json_member(group, "pin");
    if (!pin)
        return false;
    const char *until = json_text(pin, "until", NULL);
    (void)snprintf(text, ERROR_TEXT_SIZE, "pinned to %s%s%s", json_text(pin, "to", "?"),
                   until ? " until " : "", until ? until : "");
    return true;
}

void group_view_add_row(struct table *table, const cJSON *group)
{
    char note[ERROR_TEXT_SIZE];
    operation_why_no_leader(group, note);
    if (note[0] == '\0')
        group_view_pin(group, note);
    const cJSON *differ = json_member(group, "settings_differ");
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
    table_add(table, "%d", cJSON_GetArraySize(json_member(group, "candidates")));
    table_add(table, "%s", note);
}

static void add_candidate(struct table *table, const cJSON *group, const cJSON *candidate)
{
    int64_t session = json_integer(candidate, "session");
    bool main = json_integer(json_member(group, "main"), "session") == session;
    bool guard = json_integer(json_member(group, "guard"), "session") == session;
    char note[ERROR_TEXT_SIZE] = "";
    if (json_is_true(candidate, "drained"))
        append(note, ", ", "drained");
    if (cJSON_IsFalse(json_member(candidate, "eligible")))
        append(note, ", ", "not eligible");
    else if (!json_is_true(candidate, "ready"))
        append(note, ", ", "not ready");
    char witnesses[ERROR_TEXT_SIZE];
    witness_view_describe(candidate, witnesses);

    table_add_field(table, candidate, "id");
    table_add(table, "%s",
              json_integer(candidate, "lease_left_ms") == 0 ? "expired"
              : main                                        ? (guard ? "leading" : "acquiring")
              : guard                                       ? "closing"
                                                            : "standby");
    table_add_field(table, candidate, "priority");
    table_add_lease(table, candidate);
    table_add_field(table, candidate, "host");
    table_add_field(table, candidate, "url");
    table_add(table, "%s%s%s", note, note[0] && witnesses[0] ? "; " : "", witnesses);
}

static void print_difference(const cJSON *group, const char *setting)
{
    char values[ERROR_TEXT_SIZE] = "";
    const cJSON *candidate = NULL;
    cJSON_ArrayForEach (candidate, json_member(group, "candidates")) {
        append(values, ", ", json_text(candidate, "id", "?"));
        append(values, " has ", json_text(json_member(candidate, "settings"), setting, "none"));
    }
    print_line("warning: %s differs among the candidates: %s", setting, values);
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

/* In whole units of a size that suits it. */
static void format_age(int64_t ms, char text[static SETTING_VALUE_SIZE])
{
    int64_t unit_ms = ms < 120000 ? 1000 : ms < 7200000 ? 60000 : 3600000;
    duration_format(ms - ms % unit_ms, text);
}

static void add_consumer(struct table *table, const cJSON *consumer)
{
    char age[SETTING_VALUE_SIZE];
    format_age(json_integer(consumer, "lag_ms"), age);
    table_add_field(table, consumer, "name");
    table_add_field(table, consumer, "lag_tuples");
    table_add(table, "%s", age);
    table_add(table, "%.0f%%", 100 * cJSON_GetNumberValue(json_member(consumer, "lag_ratio")));
    table_add_field(table, consumer, "moved_at");
    table_add(table, "%s", json_is_true(consumer, "overtaken") ? "overtaken" : "");
}

static void print_journal(const cJSON *journal)
{
    char size[SETTING_VALUE_SIZE];
    char age[SETTING_VALUE_SIZE];
    char keep[SETTING_VALUE_SIZE];
    size_format(json_integer(journal, "limit_bytes"), size);
    format_age(json_integer(journal, "age_ms"), age);
    duration_format(json_integer(journal, "limit_ms"), keep);
    putchar('\n');
    print_line("journal: %" PRId64 " tuples, %.1fMiB of %s; the oldest is %s old, of %s",
               json_integer(journal, "tuples"), (double)json_integer(journal, "bytes") / (1 << 20),
               size, age, keep);
    struct table table;
    table_start(&table, "CONSUMER|LAG|BEHIND|OF LIMIT|LAST MOVED|NOTE");
    const cJSON *consumer = NULL;
    cJSON_ArrayForEach (consumer, json_member(journal, "consumers"))
        add_consumer(&table, consumer);
    if (table.cells.count > table.columns) {
        putchar('\n');
        table_print(&table);
    }
    table_free(&table);
}

static void print_probes(const cJSON *group)
{
    struct table table;
    table_start(&table, "NODE|PROBE|STATE|FAILED AT|LAST FAILURE");
    const cJSON *candidate = NULL;
    const cJSON *probe = NULL;
    cJSON_ArrayForEach (candidate, json_member(group, "candidates")) {
        cJSON_ArrayForEach (probe, json_member(candidate, "probes")) {
            table_add_field(&table, candidate, "id");
            table_add(&table, "%s",
                      probe == json_member(json_member(candidate, "probes"), "health") ? "health"
                                                                                       : "lead-if");
            table_add_field(&table, probe, "state");
            table_add_field(&table, probe, "failed_at");
            table_add_field(&table, probe, "last_failure");
        }
    }
    if (table.cells.count > table.columns) {
        putchar('\n');
        table_print(&table);
    }
    table_free(&table);
}

static void print_schedule(const cJSON *schedule)
{
    if (!schedule)
        return;
    const cJSON *running = json_member(schedule, "running");
    const cJSON *last = json_member(schedule, "last");
    putchar('\n');
    print_line("schedule: %s; next at %s", json_text(schedule, "expression", "?"),
               json_text(schedule, "next_at", "?"));
    if (running)
        print_line("running: on %s, for %s, since %s", json_text(running, "id", "?"),
                   json_text(running, "scheduled_at", "?"), json_text(running, "started_at", "?"));
    if (last)
        print_line("last run: %s on %s, for %s: %s", json_text(last, "result", "?"),
                   json_text(last, "id", "?"), json_text(last, "scheduled_at", "?"),
                   json_text(last, "detail", "?"));
}

void group_view_print(const cJSON *group)
{
    const char *name = json_text(group, "group", "?");
    const char *leader = json_text(group, "leader_id", NULL);
    char delay[ERROR_TEXT_SIZE];
    operation_why_no_leader(group, delay);
    if (json_member(group, "partial") != NULL) {
        print_line("%s: the node cannot reach the database; it is %s", name,
                   json_text(json_member(group, "status"), "state", "no candidate"));
        if (leader != NULL)
            print_line("as far as it knows, %s leads with epoch %" PRId64, leader,
                       json_integer(group, "leader_epoch"));
    } else if (leader != NULL) {
        print_line("%s: %s leads with epoch %" PRId64 " since %s", name, leader,
                   json_integer(group, "leader_epoch"), json_text(group, "since", "?"));
    } else {
        print_line("%s: no leader: %s", name, delay);
    }
    char pin[ERROR_TEXT_SIZE];
    if (group_view_pin(group, pin))
        print_line("%s", pin);
    witness_view_print_riding(group);
    struct table table;
    table_start(&table, "NODE|STATE|PRIORITY|LEASE LEFT|HOST|URL|NOTE");
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, json_member(group, "candidates"))
        add_candidate(&table, group, item);
    if (table.cells.count > table.columns) {
        putchar('\n');
        table_print(&table);
    }
    table_free(&table);
    print_probes(group);
    print_schedule(json_member(group, "schedule"));
    if (cJSON_GetArraySize(json_member(group, "services")) > 0)
        print_services(json_member(group, "services"));
    if (json_member(group, "journal") != NULL)
        print_journal(json_member(group, "journal"));
    cJSON_ArrayForEach (item, json_member(group, "settings_differ"))
        print_difference(group, cJSON_IsString(item) ? item->valuestring : "?");
}
