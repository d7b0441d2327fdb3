/* The one error convention: a function that can fail returns false or NULL and fills in the
 * caller's `struct error`. Each layer may prefix the text. It is logged once, where handled. */
#pragma once

#include <stdbool.h>

#define ERROR_TEXT_SIZE 768

enum error_kind {
    ERROR_NONE,
    ERROR_INVALID,     /* the input is wrong: a flag, name, line or URI */
    ERROR_NOT_FOUND,   /* it names something that does not exist */
    ERROR_CONFLICT,    /* it is well formed, but does not fit the present state */
    ERROR_LIMIT,       /* it is past one of base/limits.h, or a limit that the user set */
    ERROR_UNAVAILABLE, /* no answer for now; trying again may work */
    ERROR_REFUSED,     /* the other side answered and said no; somebody must act */
    ERROR_TIMEOUT,     /* it has not finished in the time given, and goes on */
    ERROR_MEMORY,
    ERROR_SYSTEM,
};

struct error {
    enum error_kind kind;
    char text[ERROR_TEXT_SIZE]; /* one line of UTF-8 that names the cause; never holds a secret */
};

/* Fills in `error`, which may be NULL, and returns false. Control characters and bytes that are
 * not UTF-8 become spaces and question marks. The arguments may point into `error`. */
bool error_set(struct error *error, enum error_kind kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Puts "PREFIX: " before the text, and returns false. */
bool error_prefix(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* error_set() for a failed allocation. */
bool error_memory(struct error *error);
