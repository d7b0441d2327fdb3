/* The output of `tail`: prints whole lines, and remembers the key of the last. It also knows when
 * the command is to end: on SIGINT or SIGTERM, and when standard output is closed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "stream/key.h"

struct printer {
    const char *group;
    const char *bookmark; /* the cursor file, or NULL */
    struct key last;      /* KEY_NONE while there is nothing to resume after */
    bool has_printed;
    char *bytes; /* received and not yet printed */
    size_t size;
    size_t capacity;
    size_t whole_size; /* up to the last newline */
};

/* Installs the signal handlers. */
void printer_catch_signals(void);

/* Waits up to `timeout_ms`, and returns whether the command is to end. */
bool printer_is_done(int timeout_ms);

/* Keeps bytes of the stream, but for blank lines. False without memory. */
bool printer_add(struct printer *printer, const char *bytes, size_t size);

/* Prints the whole lines kept, and records the last one's `key_field` (unless that is empty). */
bool printer_flush(struct printer *printer, const char *key_field, struct error *error);

/* Forgets what is kept, such as the half line of a broken stream. */
void printer_discard(struct printer *printer);
