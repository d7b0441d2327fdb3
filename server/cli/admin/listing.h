/* A command that makes one call and prints the reply, as a table or with --json. */
#pragma once

#include "cli/admin/output.h"
#include "cli/command.h"

struct listing_options {
    bool json;
};

extern const struct setting listing_flags[];

/* Takes over `request`. `fill` adds the cells under `heading`. */
bool listing_run(const struct invocation *invocation, const char *function, cJSON *request,
                 const char *heading, void (*fill)(struct table *table, const cJSON *reply),
                 struct error *error);
