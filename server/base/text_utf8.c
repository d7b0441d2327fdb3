#include "base/text_utf8.h"

#include <stdint.h>
#include <string.h>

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

bool text_is_control(const char *character)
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
        if (text_is_control(text))
            memset(text, ' ', length);
        text += length;
    }
}
