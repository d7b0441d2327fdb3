#include "base/text.h"

#include <stdint.h>
#include <string.h>

#include "base/limits.h"

#define SPACES " \t\n\v\f\r"

size_t text_character_size(const char *bytes, size_t size)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *at = (const unsigned char *)bytes;
    if (at[0] < 0x80)
        return 1;
    size_t length = 2U + (at[0] >= 0xE0) + (at[0] >= 0xF0);
    if (at[0] < 0xC0 || at[0] > 0xF4 || length > size)
        return 0;
    uint32_t code = at[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xC0U) != 0x80)
            return 0;
        code = code << 6U | (at[i] & 0x3FU);
    }
    bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code < smallest[length] || code > 0x10FFFF || surrogate ? 0 : length;
}

/* Terminals act on the control characters above DEL (U+0080 to U+009F) too. */
static bool is_control(const char *character)
{
    const unsigned char *at = (const unsigned char *)character;
    return at[0] < 0x20 || at[0] == 0x7F || (at[0] == 0xC2 && at[1] < 0xA0);
}

void text_make_printable(char *text)
{
    for (char *end = text + strlen(text); text < end;) {
        size_t length = text_character_size(text, (size_t)(end - text));
        if (length == 0) {
            *text++ = '?';
            continue;
        }
        if (is_control(text))
            memset(text, ' ', length);
        text += length;
    }
}

char *text_trim(char *text)
{
    const char *start = text + strspn(text, SPACES);
    size_t size = strlen(start);
    while (size > 0 && strchr(SPACES, start[size - 1]) != NULL)
        size--;
    memmove(text, start, size);
    text[size] = '\0';
    return text;
}

bool text_check_label(const char *what, const char *text, size_t max_bytes, struct error *error)
{
    size_t size = strlen(text);
    if (size > max_bytes) {
        return error_set(error, ERROR_INVALID, "%s is %zu bytes long; the limit is %zu", what, size,
                         max_bytes);
    }
    for (size_t at = 0; at < size;) {
        size_t length = text_character_size(text + at, size - at);
        if (length == 0)
            return error_set(error, ERROR_INVALID, "%s is not UTF-8 at byte %zu", what, at + 1);
        if (is_control(text + at)) {
            return error_set(error, ERROR_INVALID, "%s has a control character at byte %zu", what,
                             at + 1);
        }
        at += length;
    }
    return true;
}

bool text_check_name(const char *what, const char *name, struct error *error)
{
    if (name[0] == '\0')
        return error_set(error, ERROR_INVALID, "%s is empty", what);
    if (!text_check_label(what, name, LIMIT_NAME_BYTES, error))
        return false;
    if (strchr(name, '/') != NULL)
        return error_set(error, ERROR_INVALID, "%s \"%s\" must not contain \"/\"", what, name);
    return true;
}
