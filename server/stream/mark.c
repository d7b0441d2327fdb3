/* A mark is "i:" and a decimal integer, or "s:" and the bytes of a string in hexadecimal. "old:"
 * comes first if its tuple arrived more than a period before. */
#include <string.h>

#include "stream/internal.h"

#define OLD "old:"

static const char hex[] = "0123456789abcdef";

void mark_write(const struct key *key, bool old, char mark[static LIMIT_MARK_BYTES + 1])
{
    if (old)
        mark = stpcpy(mark, OLD);
    *mark++ = key->type == KEY_INTEGER ? 'i' : 's';
    *mark++ = ':';
    if (key->type == KEY_INTEGER) {
        key_to_text(key, mark);
        return;
    }
    for (size_t i = 0; i < key->size; i++) {
        *mark++ = hex[(unsigned char)key->bytes[i] / 16];
        *mark++ = hex[(unsigned char)key->bytes[i] % 16];
    }
    *mark = '\0';
}

bool mark_read(struct key *key, bool *old, const char *mark)
{
    *old = strncmp(mark, OLD, strlen(OLD)) == 0;
    if (*old)
        mark += strlen(OLD);
    if (strncmp(mark, "i:", 2) == 0)
        return key_from_text(key, KEY_INTEGER, mark + 2, strlen(mark + 2));
    if (strncmp(mark, "s:", 2) != 0)
        return false;
    const char *digits = mark + 2;
    size_t count = strspn(digits, hex);
    if (digits[count] || count % 2 || count / 2 > LIMIT_KEY_BYTES)
        return false;
    key->type = KEY_STRING;
    key->size = count / 2;
    for (size_t i = 0; i < key->size; i++, digits += 2)
        key->bytes[i] =
            (char)((strchr(hex, digits[0]) - hex) * 16 + (strchr(hex, digits[1]) - hex));
    return true;
}
