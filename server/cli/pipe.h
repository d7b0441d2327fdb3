/* Keeps half lines out of a pipe: a write that has to wait part-way leaves one there if the writer
 * is killed meanwhile. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* How long to wait before asking pipe_whole_lines() again. */
#define PIPE_RETRY_MS 2

/* How many bytes of these whole lines to write to `fd` next: all, unless it is a pipe. 0 if the
 * first line has to wait until the reader has made room for all of it. */
size_t pipe_whole_lines(int fd, const char *lines, size_t size);

/* What has been written to `fd` and not been read; 0 unless it is a pipe. */
size_t pipe_unread_bytes(int fd);

bool pipe_has_lost_reader(int fd);
