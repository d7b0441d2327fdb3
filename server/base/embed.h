/* Files compiled into the binary by pgbaton_embed() in cmake/Modules.cmake. */
#pragma once

#include <stddef.h>

/* A table is sorted by name and ends with a row whose name is NULL. */
struct embedded_file {
    const char *name; /* relative to the embedded folder */
    const char *data; /* followed by a NUL */
    size_t size;
};
