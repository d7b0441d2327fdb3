/* The syntax of the settings file. What its sections and keys mean is in settings/file.c. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* The texts last for the call. A callback that fails ends the walk. */
struct ini_visitor {
    /* `kind` is the heading's first word in lower case, and `name` the rest, perhaps empty. */
    bool (*section)(void *user, const char *kind, const char *name, int line, struct error *error);

    /* `key` is in lower case, with '-' for '_'. `value` has lost its comment and its quotes;
     * `raw` is the rest of the line as written. */
    bool (*entry)(void *user, const char *key, const char *value, const char *raw,
                  struct error *error);
};

/* Walks `text`. The error starts with "FILE:LINE: ". */
bool ini_walk(const char *file, const char *text, const struct ini_visitor *visitor, void *user,
              struct error *error);
