/* A command that runs one operation and prints its result, as a table or with --json. */
#pragma once

#include "app/operation.h"
#include "cli/admin/print.h"
#include "cli/command.h"

struct listing_options {
    bool json;
};

extern const struct setting listing_flags[];

/* Takes over `operation`. `fill` adds the cells under `heading`. */
bool listing_run(const struct invocation *invocation, struct operation operation,
                 const char *heading, void (*fill)(struct table *table, const cJSON *reply),
                 struct error *error);
