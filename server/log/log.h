/* The program's log: one line per event on stderr, as text or JSON.
 *
 *     log_warn("consumer cut off", LOG_TEXT("group", name), LOG_NUMBER("waited_ms", waited_ms));
 *
 * The message is a fixed phrase; whatever varies goes into fields, which are escaped. A thread
 * does the writing, so no call here waits for stderr: lines that do not fit into its queue are
 * dropped, counted and reported. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum log_level {
    LOG_LEVEL_DEBUG,
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARN,
    LOG_LEVEL_ERROR,
};

enum log_format {
    LOG_FORMAT_TEXT,
    LOG_FORMAT_JSON,
};

/* In the order of the enums; each ends with NULL. */
extern const char *const log_level_names[];
extern const char *const log_format_names[];

struct log_field {
    const char *name; /* snake_case; not "ts", "level" or "msg" */
    const char *text; /* a text field that is NULL is left out */
    int64_t number;
    bool is_number;
};

#define LOG_TEXT(name, text) ((struct log_field){(name), (text), 0, false})
#define LOG_NUMBER(name, number) ((struct log_field){(name), 0, (int64_t)(number), true})

#define log_debug(...) LOG_LINE(LOG_LEVEL_DEBUG, __VA_ARGS__, LOG_TEXT(0, 0))
#define log_info(...) LOG_LINE(LOG_LEVEL_INFO, __VA_ARGS__, LOG_TEXT(0, 0))
#define log_warn(...) LOG_LINE(LOG_LEVEL_WARN, __VA_ARGS__, LOG_TEXT(0, 0))
#define log_error(...) LOG_LINE(LOG_LEVEL_ERROR, __VA_ARGS__, LOG_TEXT(0, 0))
#define LOG_LINE(level, message, ...) log_write(level, message, (struct log_field[]){__VA_ARGS__})

/* Until this is called, the log is text from LOG_LEVEL_INFO up. */
void log_configure(enum log_format format, enum log_level level);

/* `fields` ends with one whose name is NULL. */
void log_write(enum log_level level, const char *message, const struct log_field *fields);

/* Writes "PREFIX: TEXT" for a person, in order with the log. `text` must be printable. */
void log_plain(const char *prefix, const char *text);

/* Waits until every line is written, or stderr has taken nothing for a second. main() calls it. */
void log_flush(void);
