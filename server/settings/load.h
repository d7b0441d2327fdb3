/* Gathers the settings: a flag wins over PGBATON_NAME, that over the INI file, that over the
 * default. In the file, [group NAME] wins over [node]. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "settings/table.h"

struct given_flag {
    const struct setting *row; /* of either table */
    const char *text;
};

/* Only the variables and token files of `topics` are read. Every failure is ERROR_INVALID. */
struct settings *settings_load(unsigned topics, const struct given_flag *flags, size_t flag_count,
                               struct error *error);
void settings_free(struct settings *settings);

/* setting_parse() of the row's variable. One that is missing or empty changes nothing. */
bool setting_read_variable(const struct setting *row, void *base, struct error *error);
