/* Classifies many bytes at a step, so that the scanner can jump over strings and digits. */
#pragma once

#include <stdint.h>

#define WINDOW_BYTES 64

/* Bit i is about byte i. */
struct window {
    uint64_t not_plain; /* a quote, a backslash, a control character, or beyond ASCII */
    uint64_t not_digit;
};

typedef struct window window_function(const char bytes[static WINDOW_BYTES]);

window_function window_portable;

/* The fastest that this processor can run. All give the same results. */
window_function *window_fastest(void);
