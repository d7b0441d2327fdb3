/* Writes lines to a descriptor. A line that is begun is finished before any other. A pipe is given
 * only what it can take at once, so that it holds no half line even if this process is killed;
 * that cannot be done for a line longer than the pipe itself. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "cli/filter/descriptor.h"
#include "stream/options.h"

struct outlet {
    struct descriptor descriptor;
    const char *name;
    bool blocked;    /* the last write took nothing */
    bool must_retry; /* and the descriptor cannot tell when to try again */
    char *rest;      /* of a line that has been begun, or NULL */
    size_t rest_size;
    size_t rest_done;
    size_t begun_size; /* written since the last newline */

    enum stream_format format; /* set it after opening, unless it is JSON */
    bool wrote_last;           /* clear it if another process may have written to the same file */
};

/* As descriptor_open(). `name` is for messages, and must outlive the outlet. */
bool outlet_open(struct outlet *outlet, uv_loop_t *loop, int fd, const char *name,
                 void (*on_ready)(void *user), void *user, struct error *error);
void outlet_close(struct outlet *outlet);

/* Goes on with a line that has been begun. Unless `blocked` is then set, all has been written. */
bool outlet_flush(struct outlet *outlet, struct error *error);

/* After a flush that was not blocked: takes some whole lines, or none and sets `blocked`. Of a
 * piece without a newline it takes any part, and the caller must finish that line. */
bool outlet_write(struct outlet *outlet, const char *lines, size_t size, size_t *taken,
                  struct error *error);

/* Before the loop waits: has `on_ready` called when a blocked outlet can go on. */
void outlet_watch(struct outlet *outlet);
