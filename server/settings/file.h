/* The settings file: [node], [group NAME] and [service GROUP/NAME]. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "settings/settings.h"

/* Reads `file` over the defaults in `settings`. On failure `settings` can still be freed. */
bool settings_read_file(struct settings *settings, const char *file, struct error *error);
