#include "stream/key_spec.h"

#include <string.h>

#include "base/text.h"
#include "stream/escape.h"

/* What ends a name without quotes. jq gives most of these a meaning that a key does not have. */
#define NOT_IN_NAME ".,\" []|?()"

_Static_assert(LIMIT_NAME_BYTES <= UINT8_MAX, "offsets of names are single bytes");

static bool refuse(const char *text, const char *problem, struct error *error)
{
    return error_set(error, ERROR_INVALID,
                     "key \"%s\" %s; write it like seq, meta.id, .file,.pos or .\"event.id\"", text,
                     problem);
}

/* Adds a name to the last path. */
static bool add_name(struct key_spec *spec, const char *text, const char *name, size_t size,
                     struct error *error)
{
    uint8_t *count = &spec->first_name[spec->path_count];
    if (size == 0)
        return refuse(text, "has an empty field name", error);
    if (*count == LIMIT_KEY_DEPTH)
        return error_set(error, ERROR_INVALID, "key has more than %d fields", LIMIT_KEY_DEPTH);
    uint8_t start = spec->name_start[*count];
    memcpy(spec->names + start, name, size);
    spec->name_start[++*count] = (uint8_t)(start + size);
    return true;
}

static bool parse_plain(struct key_spec *spec, const char *text, struct error *error)
{
    spec->path_count = 1;
    for (const char *at = text;; at++) {
        size_t size = strcspn(at, ".");
        if (!add_name(spec, text, at, size, error))
            return false;
        at += size;
        if (!*at)
            return true;
    }
}

/* Reads the name at `*at`, which follows a dot, and moves past it. */
static bool parse_name(struct key_spec *spec, const char *text, const char **at,
                       struct error *error)
{
    const char *name = *at;
    if (*name != '"') {
        *at += strcspn(name, NOT_IN_NAME);
        return add_name(spec, text, name, (size_t)(*at - name), error);
    }
    const char *end = ++name;
    while (*end != '"') {
        size_t size = *end == '\\' ? escape_size(end) : *end != '\0';
        if (size == 0)
            return refuse(text, *end ? "has a bad escape" : "lacks a closing quote", error);
        end += size;
    }
    *at = end + 1;
    struct key plain;
    const char *problem = escape_decode(&plain, name, (size_t)(end - name));
    return problem ? refuse(text, problem, error)
                   : add_name(spec, text, plain.bytes, plain.size, error);
}

static bool parse_paths(struct key_spec *spec, const char *text, struct error *error)
{
    for (const char *at = text;; at += 1 + strspn(at + 1, " ")) {
        if (*at != '.')
            return refuse(text, "has a path that does not start with a dot", error);
        if (spec->path_count == LIMIT_KEY_DEPTH)
            return error_set(error, ERROR_INVALID, "key has more than %d fields", LIMIT_KEY_DEPTH);
        spec->first_name[spec->path_count + 1] = spec->first_name[spec->path_count];
        spec->path_count++;
        while (*at == '.') {
            at++;
            if (!parse_name(spec, text, &at, error))
                return false;
        }
        at += strspn(at, " ");
        if (!*at)
            return true;
        if (*at != ',')
            return refuse(text, "has more than field names, or a name that needs quotes", error);
    }
}

bool key_spec_parse(struct key_spec *spec, const char *text, struct error *error)
{
    *spec = (struct key_spec){0};
    if (!text_check_label("key", text, LIMIT_NAME_BYTES, error))
        return false;
    if (text[0] == '\0')
        return true;
    if (text[0] != '.') {
        spec->kind = KEY_SPEC_PLAIN;
        return parse_plain(spec, text, error);
    }
    spec->kind = text[1] ? KEY_SPEC_PATHS : KEY_SPEC_LINE;
    return spec->kind == KEY_SPEC_LINE || parse_paths(spec, text, error);
}

const char *key_spec_path(const struct key_spec *spec, size_t path,
                          char text[static KEY_SPEC_PATH_SIZE])
{
    bool plain = spec->kind == KEY_SPEC_PLAIN;
    char *at = text;
    for (size_t i = spec->first_name[path]; i < spec->first_name[path + 1]; i++) {
        char name[LIMIT_NAME_BYTES + 1] = "";
        memcpy(name, spec->names + spec->name_start[i],
               (size_t)(spec->name_start[i + 1] - spec->name_start[i]));
        const char *quote = !plain && strpbrk(name, NOT_IN_NAME) ? "\"" : "";
        at = stpcpy(at, plain && i == 0 ? "" : ".");
        at = stpcpy(stpcpy(stpcpy(at, quote), name), quote);
    }
    return text;
}
