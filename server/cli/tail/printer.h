/* The output of `tail`: prints whole lines, and keeps the cursor file up with them. It also knows
 * when the command is to end: on SIGINT or SIGTERM, and when standard output is closed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "follow/resume_point.h"
#include "stream/options.h"

struct printer {
    const char *group;
    const char *cursor_file; /* or NULL */
    bool has_printed;
};

/* Installs the signal handlers. */
void printer_catch_signals(void);

bool printer_is_done(void);

/* Prints whole lines: all of them, unless it fails or is done. `printed` is set in any case. */
bool printer_print(struct printer *printer, const char *lines, size_t size,
                   enum stream_format format, size_t *printed, struct error *error);

/* Saves `point` in the cursor file, if there is one. */
bool printer_record(const struct printer *printer, const struct resume_point *point,
                    struct error *error);

/* At the end. Fails if the cursor file has passed lines that nobody can read any more. */
bool printer_finish(const struct printer *printer, struct error *error);
