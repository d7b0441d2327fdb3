#include "store/sql.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

#define LITERAL_PIECE_BYTES 1024

struct identifier sql_identifier(const char *name)
{
    struct identifier quoted = {"\""};
    char *out = quoted.text + 1;
    for (size_t i = 0; i < LIMIT_SCHEMA_BYTES && name[i] != '\0'; i++) {
        if (name[i] == '"')
            *out++ = '"';
        *out++ = name[i];
    }
    *out = '"';
    return quoted;
}

void sql_begin(struct sql *sql)
{
    *sql = (struct sql){0};
    sql->stream = open_memstream(&sql->text, &sql->size);
}

static void give_up(struct sql *sql)
{
    (void)fclose(sql->stream);
    sql->stream = NULL;
}

void sql_add(struct sql *sql, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (sql->stream != NULL && vfprintf(sql->stream, format, arguments) < 0)
        give_up(sql);
    va_end(arguments);
}

/* An E string means the same whatever standard_conforming_strings is. A journal's batch can have
 * millions of bytes to double, and a call for each would hold up the loop for seconds. */
void sql_add_literal(struct sql *sql, const char *text)
{
    sql_add(sql, "E'");
    while (*text != '\0') {
        int plain = (int)strcspn(text, "'\\");
        sql_add(sql, "%.*s", plain, text);
        text += plain;

        char piece[LITERAL_PIECE_BYTES];
        int size = 0;
        for (; *text != '\0' && size + 2 <= LITERAL_PIECE_BYTES; text++) {
            piece[size++] = *text;
            if (*text == '\'' || *text == '\\')
                piece[size++] = *text;
        }
        sql_add(sql, "%.*s", size, piece);
    }
    sql_add(sql, "'");
}

char *sql_end(struct sql *sql)
{
    if (sql->stream == NULL || fclose(sql->stream) != 0) {
        free(sql->text);
        return NULL;
    }
    return sql->text;
}

/* The timeout replaces a lower one on the role, and ends a call whose caller has given up. It does
 * not apply to the commit. A wait for a lock ends sooner, so that the caller learns the cause. */
char *sql_call(const char *schema, const char *function, const char *request,
               const char *const *texts, int64_t timeout_ms)
{
    struct sql sql;
    sql_begin(&sql);
    sql_add(&sql,
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = %d; "
            "SET LOCAL lock_timeout = %d; SELECT %s.%s(",
            clock_timeout_ms(time_max(timeout_ms, 1), 0),
            clock_timeout_ms(time_max(timeout_ms * 2 / 3, 1), 0), sql_identifier(schema).text,
            sql_identifier(function).text);
    sql_add_literal(&sql, request);
    sql_add(&sql, "::jsonb");
    for (; texts != NULL && *texts != NULL; texts++) {
        sql_add(&sql, ", ");
        sql_add_literal(&sql, *texts);
    }
    sql_add(&sql, "), current_setting('transaction_read_only')");
    return sql_end(&sql);
}
