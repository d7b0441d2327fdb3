/* Decompresses a body as it arrives, one bounded step at a time: a few kilobytes of input may stand
 * for gigabytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct gzip;

/* For a body that was compressed `layers` > 0 times. */
struct gzip *gzip_new(size_t layers);

/* `gzip` may be NULL. */
void gzip_free(struct gzip *gzip);

/* Reads some of `bytes`, and adds how many to `*taken`. Call it only while there is no output. */
bool gzip_step(struct gzip *gzip, const char *bytes, size_t size, size_t *taken,
               struct error *error);

/* The output that has not been dropped yet. */
const char *gzip_output(const struct gzip *gzip, size_t *size);
void gzip_drop_output(struct gzip *gzip, size_t size);

/* Whether nothing more can come out without more input. */
bool gzip_is_drained(const struct gzip *gzip);

/* Fails if the body has ended in the middle of a member. */
bool gzip_check_end(const struct gzip *gzip, struct error *error);
