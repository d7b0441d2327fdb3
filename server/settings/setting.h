/* One row of a table of settings or of a command's own flags, and how its value is read. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cjson/cJSON.h>

#include "base/error.h"

/* Each kind names the C type of the field that it fills. */
enum setting_kind {
    SETTING_TEXT,     /* char *; NULL when not set or empty; with `min` 1, empty is an error */
    SETTING_CHARS,    /* char[max + 1] */
    SETTING_LIST,     /* struct text_list; the flag may be repeated */
    SETTING_SWITCH,   /* bool; the flag takes no value */
    SETTING_INTEGER,  /* int64_t */
    SETTING_DURATION, /* int64_t, milliseconds */
    SETTING_SIZE,     /* int64_t, bytes */
    SETTING_SIGNAL,   /* int64_t, its number */
    SETTING_CHOICE,   /* an enum: the index into `choices` */
};

struct text_list {
    char **items;
    size_t count;
};

/* Takes over `text`. */
void text_list_add(struct text_list *list, char *text);
void text_list_clear(struct text_list *list);

/* Makes room for one more item in an array of `count` that only this function has allocated. */
void *array_grow(void *items, size_t count, size_t item_size);

/* A table ends with a row whose name is NULL. */
struct setting {
    const char *name; /* without the dashes in front */
    enum setting_kind kind;
    size_t offset;           /* of its field */
    const char *placeholder; /* "FILE", for help; durations, sizes, integers and choices have one */
    const char *help;        /* one line, starting in lower case, with no full stop */
    const char *fallback;    /* the default as a user would type it; without one the field is 0 */
    int64_t min;             /* bounds of what a user may give; a `max` of 0 is no upper bound */
    int64_t max;
    bool may_be_off;            /* a duration: "off" gives 0 */
    bool secret;                /* may hold a password: wiped from the process title */
    bool not_over_http;         /* a group setting that JSON neither sets nor shows */
    bool from_environment;      /* a command's own flag: PGBATON_NAME sets it too */
    const char *const *choices; /* ends with NULL */
    bool (*check)(const char *text, struct error *error); /* optional, for texts and lists */
    unsigned topics; /* in the settings table: which commands take it (enum settings_topic) */
};

#define SETTING_VALUE_SIZE 32
#define SETTING_TEXT_SIZE 64

/* Reads `text` into the row's field of `base`. The caller prefixes the error with the source. */
bool setting_parse(const struct setting *row, void *base, const char *text, struct error *error);

/* The same from a JSON string, or a number where that fits. */
bool setting_parse_json(const struct setting *row, void *base, const cJSON *field,
                        struct error *error);

/* The row of `table`, which may be NULL, with this name; else NULL. */
const struct setting *setting_find(const struct setting *table, const char *name);

/* The name of the row's environment variable. */
void setting_variable(const struct setting *row, char name[static SETTING_TEXT_SIZE]);

/* What stands for the row's value in help: "FILE", "DURATION", "text|json"; empty for a switch. */
void setting_placeholder(const struct setting *row, char text[static SETTING_TEXT_SIZE]);

/* Gives every field of the zeroed `base` its default; frees the texts and lists of `base`. */
void setting_fill_defaults(const struct setting *table, void *base);
void setting_free_fields(const struct setting *table, void *base);

/* "500ms", "10s", "2m", "1h" or a number of seconds; fractions are allowed. */
bool duration_parse(const char *text, int64_t *ms, struct error *error);
void duration_format(int64_t ms, char text[static SETTING_VALUE_SIZE]);

/* "64MiB", "64MB" or a number of bytes. */
bool size_parse(const char *text, int64_t *bytes, struct error *error);
void size_format(int64_t bytes, char text[static SETTING_VALUE_SIZE]);

/* A whole decimal number, with nothing but spaces around it. */
bool integer_parse(const char *text, int64_t *number, struct error *error);

/* "TERM", "SIGTERM" or "15", in any case. It accepts only signals that make sense to send. */
bool signal_parse(const char *text, int64_t *number, struct error *error);
