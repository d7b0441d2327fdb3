/* Builds SQL text. Connections always speak UTF-8, in which no byte of a character can pass for
 * a quote, so this needs no connection and holds under any setting of the server. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/limits.h"

struct sql {
    FILE *stream; /* NULL once memory has run out */
    char *text;
    size_t size;
};

/* A name in double quotes. */
struct identifier {
    char text[2 * LIMIT_SCHEMA_BYTES + 3];
};

/* Cuts `name` off where PostgreSQL would. */
struct identifier sql_identifier(const char *name);

void sql_begin(struct sql *sql);
void sql_add(struct sql *sql, const char *format, ...) __attribute__((format(printf, 2, 3)));
void sql_add_literal(struct sql *sql, const char *text);

/* The text, which the caller frees, or NULL if memory ran out at any step. */
char *sql_end(struct sql *sql);

/* The query that calls one of our functions, as sql_end() returns it. `texts` is NULL, or has
 * further arguments up to a NULL. Its row has the reply, and
 * "on" if the server is read-only. */
char *sql_call(const char *schema, const char *function, const char *request,
               const char *const *texts, int64_t timeout_ms);
