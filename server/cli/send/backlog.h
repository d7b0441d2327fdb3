/* Standard input as `send` keeps it: the lines that some node has yet to acknowledge. Places in it
 * are offsets from the start of the input, and each lies between two lines. */
#pragma once

#include <stdint.h>

#include "cli/filter/descriptor.h"

struct backlog {
    uint64_t first; /* of the lines that are kept */
    uint64_t end;   /* of the whole lines read */
    bool has_ended;
    struct error failure; /* why it ended early, or ERROR_NONE */

    /* For backlog.c only. */
    struct descriptor input;
    char *bytes;
    size_t capacity;
    size_t size;
    uint64_t offset;     /* of bytes[0] */
    uint64_t first_line; /* the number of the line at `first`, from 0 */
};

/* `on_readable` should call backlog_read(). Close the backlog after a failure too. */
bool backlog_open(struct backlog *backlog, uv_loop_t *loop, size_t capacity,
                  void (*on_readable)(void *user), void *user, struct error *error);
void backlog_close(struct backlog *backlog);

/* Reads what there is, until `end` reaches `wanted_end` or the backlog is full. */
void backlog_read(struct backlog *backlog, uint64_t wanted_end);

/* The whole lines from `place` on that fit into `max_bytes`, or else the first. The bytes are valid
 * until the next read. */
const char *backlog_batch(const struct backlog *backlog, uint64_t place, size_t max_bytes,
                          size_t *size);

/* The place `count` lines after `place`, or `end` if that is sooner. */
uint64_t backlog_skip_lines(const struct backlog *backlog, uint64_t place, uint64_t count);

uint64_t backlog_lines_before(const struct backlog *backlog, uint64_t place);

/* Forgets the lines before `place`. */
void backlog_release(struct backlog *backlog, uint64_t place);

/* Reads no more. That is a failure if a line has been begun, or more input is there to be read. */
void backlog_stop(struct backlog *backlog);

/* Ends the input at `place`, with a `failure` or NULL. */
void backlog_end_at(struct backlog *backlog, uint64_t place, const struct error *failure);
