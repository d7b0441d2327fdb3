/* The database, as the commands for operators use it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <cjson/cJSON.h>

#include "settings/settings.h"

/* Start with only `settings` set. It connects when needed, also after a connection broke. */
struct admin {
    const struct settings *settings;
    struct client *client;
    int64_t progress_at_ms;
};

/* client_call(), with a refusal in the reply turned into an error. */
cJSON *admin_call(struct admin *admin, const char *function, cJSON *request, struct error *error);
void admin_close(struct admin *admin);

/* A request of one text field. */
cJSON *admin_request(const char *field, const char *text);

/* Pauses until something may have changed, for at most half a second. */
void admin_wait(struct admin *admin, int64_t until_ms);

/* Whether a command that waits should say so now: after one second, then every five. */
bool admin_progress_is_due(struct admin *admin);

/* One line on stderr. */
void admin_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
