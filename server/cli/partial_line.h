/* Keeps every line of an output file whole. A full disk or `kill -9` can end a write inside a line,
 * and the next line written would be joined to it. Both functions do nothing unless `fd` is a
 * regular file that is written at its end. `name` is for messages. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "stream/options.h"

/* Before writing to a file that somebody else wrote last. If the file ends inside a line, that is
 * cut off and logged. A line that cannot be a part of a tuple in `format` gets a newline instead.
 */
bool partial_line_repair(int fd, const char *name, enum stream_format format, struct error *error);

/* After a write has failed: takes back the `size` bytes that were written of the last line. */
void partial_line_undo(int fd, size_t size);
