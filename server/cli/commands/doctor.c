#include "cli/doctor/doctor.h"

#include "cli/admin/print.h"
#include "cli/command.h"

struct options {
    bool json;
};

static const struct setting flags[] = {JSON_FLAG(struct options), {0}};

static const char *advise_on_connecting(const struct error *error)
{
    return error->kind == ERROR_REFUSED
               ? "correct the user, password, database or TLS parameters in the `db` setting"
               : "check the host and port in the `db` setting, that it is the primary, and that "
                 "its firewall admits this host";
}

/* False only for a setting that is wrong in itself. */
static bool examine(struct findings *findings, const struct settings *settings, struct error *error)
{
    struct store_config config = settings_store(settings);
    struct client *client = client_open(&config, error);
    if (client == NULL && error->kind == ERROR_INVALID)
        return false;
    struct survey survey = {0};
    if (client == NULL || !survey_take(client, &survey, error)) {
        findings_add(findings, "connection", FINDING_FAILURE, advise_on_connecting(error), "%s",
                     error->text);
    } else {
        bool usable = survey.schema_version > 0 && survey.schema_error.kind == ERROR_NONE &&
                      survey.blockers[0] == '\0';
        int64_t lease_ms = settings->lease_ms;
        doctor_check_database(findings, &survey);
        struct admin admin = {.settings = settings, .call_timeout_ms = 30000};
        if (usable) {
            doctor_check_nodes(findings, &admin, &lease_ms);
            doctor_check_journals(findings, &admin);
        }
        admin_close(&admin);
        doctor_check_latency(findings, client, usable, lease_ms);
    }
    survey_free(&survey);
    client_close(client);
    return true;
}

static bool doctor(struct invocation *invocation, struct error *error)
{
    const struct options *options = invocation->options;
    cJSON *report = json_object();
    struct findings findings = {
        .list = options->json ? json_add(report, "findings", cJSON_CreateArray()) : NULL};
    bool ok = examine(&findings, invocation->settings, error);
    if (ok && options->json)
        print_json(report, "\n");
    cJSON_Delete(report);
    int failures = findings.counts[FINDING_FAILURE];
    if (failures > 0) {
        return error_set(error, ERROR_REFUSED, "%d %s failed", failures,
                         failures == 1 ? "check" : "checks");
    }
    return ok;
}

const struct command command_doctor = {
    .name = "doctor",
    .summary = "check the database, pooler, rights, timing, placement and URLs",
    .description = "Run it where a node runs, with the node's settings. It changes nothing. Each "
                   "warning and failure says what to do; the exit status is 1 if a check failed.",
    .example = "pgbaton doctor --db postgresql://app@db.example.com/app",
    .rank = 120,
    .topics = SETTINGS_DATABASE | SETTINGS_NODE | SETTINGS_CLIENT,
    .flags = flags,
    .options_size = sizeof(struct options),
    .run = doctor,
};
