#include "settings/suggest.h"

#include <ctype.h>
#include <string.h>

#define WORD_BYTES 32

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Insertions, deletions, replacements and swaps of neighbours. */
static size_t count_edits(const char *a, const char *b)
{
    size_t edits[WORD_BYTES + 1][WORD_BYTES + 1];
    size_t a_size = strnlen(a, WORD_BYTES);
    size_t b_size = strnlen(b, WORD_BYTES);
    for (size_t i = 0; i <= a_size; i++) {
        for (size_t j = 0; j <= b_size; j++) {
            if (i == 0 || j == 0) {
                edits[i][j] = i + j;
                continue;
            }
            size_t best = edits[i - 1][j - 1] + (tolower((unsigned char)a[i - 1]) != b[j - 1]);
            best = smaller(best, smaller(edits[i - 1][j], edits[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = smaller(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = best;
        }
    }
    return edits[a_size][b_size];
}

void suggestion_offer(struct suggestion *suggestion, const char *word)
{
    const char *typed = suggestion->typed;
    size_t size = strlen(typed);
    size_t distance = count_edits(typed, word);
    bool contained = (size >= 3 && strstr(word, typed) != NULL) || strstr(typed, word) == typed;
    bool close = contained || distance <= (size > 4 ? 2U : 1U);
    if (close && (suggestion->best == NULL || distance < suggestion->distance)) {
        suggestion->best = word;
        suggestion->distance = distance;
    }
}

void suggestion_offer_rows(struct suggestion *suggestion, const struct setting *table,
                           unsigned topics)
{
    for (const struct setting *row = table; row != NULL && row->name != NULL; row++)
        if (topics == 0 || (row->topics & topics) != 0)
            suggestion_offer(suggestion, row->name);
}

bool suggestion_append(const struct suggestion *suggestion, const char *prefix, struct error *error)
{
    if (error != NULL && suggestion->best != NULL) {
        error_set(error, error->kind, "%s; did you mean %s%s?", error->text, prefix,
                  suggestion->best);
    }
    return false;
}
