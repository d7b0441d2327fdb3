#include "base/text.h"

#include <string.h>

#include "base/limits.h"

#define SPACES " \t\n\v\f\r"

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

bool text_is_storable(const char *bytes, size_t size)
{
    for (size_t at = 0, step = 0; at < size; at += step) {
        step = text_character_size(bytes + at, size - at);
        if (step == 0 || bytes[at] == '\0')
            return false;
    }
    return true;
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
        if (text_is_control(text + at)) {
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

bool text_is_dot_segment(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}
