/* Finds the word that a user probably meant. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "settings/setting.h"

/* Start with only `typed` set. */
struct suggestion {
    const char *typed;
    const char *best; /* NULL while no word offered was close */
    size_t distance;
};

/* `word` must outlive the suggestion. */
void suggestion_offer(struct suggestion *suggestion, const char *word);

/* Offers the rows of `table`, which may be NULL, that have one of `topics`; with 0, all. */
void suggestion_offer_rows(struct suggestion *suggestion, const struct setting *table,
                           unsigned topics);

/* Appends "; did you mean PREFIXbest?" to `error` if there is a best word. Returns false. */
bool suggestion_append(const struct suggestion *suggestion, const char *prefix,
                       struct error *error);
