/* No loop here checks for the end of the line: the newline is valid nowhere, so it stops them all.
 * Each step returns a pointer past what it read, or NULL on failure. */
#include "stream/scan.h"

#include <string.h>

#include "base/text.h"
#include "stream/byte_classify.h"
#include "stream/escape.h"

/* The steps that every field takes are inlined, and the rare ones are kept out of that loop. */
#define COMMON __attribute__((always_inline)) inline
#define RARE __attribute__((noinline))

struct scanner {
    const char *limit;
    const struct key_spec *spec;
    struct scan_result *result;
    const char *last_escape;
};

/* A set of the key's paths, with one bit for each. */
typedef unsigned path_set;

struct name {
    const char *text;
    size_t size;
};

static const char *scan_container(struct scanner *scanner, const char *at, size_t depth,
                                  path_set paths);

__attribute__((cold)) static const char *fail(const struct scanner *scanner, const char *at,
                                              const char *problem)
{
    scanner->result->problem = *at == '\n' ? "the line ends too early" : problem;
    scanner->result->problem_at = at;
    return NULL;
}

static COMMON const char *skip_space(const char *at)
{
    while ((unsigned char)*at <= ' ' && (*at == ' ' || *at == '\t' || *at == '\r'))
        at++;
    return at;
}

/* Moves past any space, and tells whether `wanted` stands there. */
static COMMON bool comes_next(const char **at, char wanted)
{
    if (__builtin_expect(**at == wanted, true))
        return true;
    *at = skip_space(*at);
    return **at == wanted;
}

static COMMON const char *scan_digits(const struct scanner *scanner, const char *at)
{
    const char *end = byte_skip_to(at, scanner->limit, byte_not_digit);
    return end > at ? end : fail(scanner, at, "expected a digit");
}

static COMMON const char *scan_number(const struct scanner *scanner, const char *at)
{
    at += *at == '-';
    at = *at == '0' ? at + 1 : scan_digits(scanner, at);
    if (at && *at == '.')
        at = scan_digits(scanner, at + 1);
    if (at && (*at == 'e' || *at == 'E'))
        at = scan_digits(scanner, at + 1 + (at[1] == '+' || at[1] == '-'));
    return at;
}

static COMMON const char *scan_word(const struct scanner *scanner, const char *at, const char *word)
{
    size_t size = strlen(word);
    if ((size_t)(scanner->limit - at) < size || memcmp(at, word, size) != 0)
        return fail(scanner, at, "expected a value");
    return at + size;
}

/* Continues a string from its first escape, control character or byte beyond ASCII. */
static RARE const char *scan_rest_of_string(struct scanner *scanner, const char *at)
{
    while (*at != '"') {
        size_t size = 0;
        if (*at == '\\') {
            scanner->last_escape = at;
            size = escape_size(at);
            if (!size)
                return fail(scanner, at, "bad escape in a string");
        } else if ((unsigned char)*at < ' ') {
            return fail(scanner, at, "control character in a string");
        } else {
            size = text_character_size(at, (size_t)(scanner->limit - at));
            if (!size)
                return fail(scanner, at, "not UTF-8");
        }
        at = byte_skip_to(at + size, scanner->limit, byte_not_plain);
    }
    return at + 1;
}

static COMMON const char *scan_string(struct scanner *scanner, const char *at)
{
    at = byte_skip_to(at + 1, scanner->limit, byte_not_plain);
    return __builtin_expect(*at == '"', true) ? at + 1 : scan_rest_of_string(scanner, at);
}

/* `depth` containers are open around it. `paths` go on inside it. */
static COMMON const char *scan_value(struct scanner *scanner, const char *at, size_t depth,
                                     path_set paths)
{
    if (comes_next(&at, '"'))
        return scan_string(scanner, at);
    if ((*at >= '0' && *at <= '9') || *at == '-')
        return scan_number(scanner, at);
    if (*at == '{' || *at == '[')
        return scan_container(scanner, at, depth + 1, paths);
    if (*at == 't')
        return scan_word(scanner, at, "true");
    return *at == 'f' ? scan_word(scanner, at, "false") : scan_word(scanner, at, "null");
}

/* The value of a field on `paths`: for each, either its value or what should hold that. */
static RARE const char *scan_value_on_paths(struct scanner *scanner, const char *at, size_t depth,
                                            path_set paths)
{
    const uint8_t *first_name = scanner->spec->first_name;
    struct scan_value *values = scanner->result->values;
    path_set ending = 0;
    for (path_set rest = paths; rest; rest &= rest - 1) {
        int path = __builtin_ctz(rest);
        values[path].text = NULL;
        if (first_name[path] + depth == first_name[path + 1])
            ending |= 1U << path;
    }
    at = skip_space(at);
    const char *end = scan_value(scanner, at, depth, paths & ~ending);
    for (; end && ending; ending &= ending - 1)
        values[__builtin_ctz(ending)] = (struct scan_value){at, (size_t)(end - at)};
    return end;
}

static RARE bool decodes_to(struct name written, struct name wanted)
{
    struct key plain;
    return !escape_decode(&plain, written.text, written.size) && plain.size == wanted.size &&
           memcmp(plain.bytes, wanted.text, wanted.size) == 0;
}

/* `written` is the last string that was scanned. */
static COMMON bool is_wanted(const struct scanner *scanner, struct name written, struct name wanted)
{
    if (scanner->last_escape >= written.text)
        return decodes_to(written, wanted);
    return written.size == wanted.size && *written.text == *wanted.text &&
           memcmp(written.text, wanted.text, wanted.size) == 0;
}

/* The name that the first of `paths` has at `depth`. */
static COMMON struct name wanted_name(const struct key_spec *spec, path_set paths, size_t depth)
{
    const uint8_t *start = &spec->name_start[spec->first_name[__builtin_ctz(paths)] + depth - 1];
    return (struct name){spec->names + start[0], (size_t)(start[1] - start[0])};
}

static RARE path_set paths_through(const struct scanner *scanner, struct name written, size_t depth,
                                   path_set paths)
{
    path_set found = 0;
    for (; paths; paths &= paths - 1)
        if (is_wanted(scanner, written, wanted_name(scanner->spec, paths, depth)))
            found |= paths & -paths;
    return found;
}

/* `paths` lead through this object. If that is only one, `wanted` is its next name, else empty. */
static COMMON const char *scan_field(struct scanner *scanner, const char *at, size_t depth,
                                     path_set paths, struct name wanted)
{
    if (!comes_next(&at, '"'))
        return fail(scanner, at, "expected a field name in double quotes");
    const char *name = at + 1;
    at = scan_string(scanner, at);
    if (!at)
        return NULL;
    struct name written = {name, (size_t)(at - name) - 1};
    if (wanted.size)
        paths = is_wanted(scanner, written, wanted) ? paths : 0;
    else if (paths)
        paths = paths_through(scanner, written, depth, paths);
    if (!comes_next(&at, ':'))
        return fail(scanner, at, "expected ':'");
    return paths ? scan_value_on_paths(scanner, at + 1, depth, paths)
                 : scan_value(scanner, at + 1, depth, 0);
}

static COMMON const char *scan_items(struct scanner *scanner, const char *at, size_t depth,
                                     path_set paths, struct name wanted, char closer)
{
    at = skip_space(at);
    if (*at == closer)
        return at + 1;
    for (;; at++) {
        at = closer == '}' ? scan_field(scanner, at, depth, paths, wanted)
                           : scan_value(scanner, at, depth, 0);
        if (!at)
            return NULL;
        if (!comes_next(&at, ','))
            return *at == closer ? at + 1 : fail(scanner, at, "expected ',' or a closing bracket");
    }
}

/* `depth` counts this container too. */
static const char *scan_container(struct scanner *scanner, const char *at, size_t depth,
                                  path_set paths)
{
    if (depth > LIMIT_JSON_DEPTH)
        return fail(scanner, at, "nested too deeply");
    struct name wanted = {"", 0};
    if (*at == '[')
        return scan_items(scanner, at + 1, depth, 0, wanted, ']');
    if (paths && (paths & (paths - 1)) == 0)
        wanted = wanted_name(scanner->spec, paths, depth);
    return scan_items(scanner, at + 1, depth, paths, wanted, '}');
}

bool scan_line(const char *line, const char *limit, const struct key_spec *spec,
               struct scan_result *result)
{
    struct scanner scanner = {
        .limit = limit,
        .spec = spec,
        .result = result,
        .last_escape = line,
    };
    result->problem = NULL;
    scan_result_clear(result, spec->path_count);
    const char *at = line;
    at = comes_next(&at, '{') ? scan_container(&scanner, at, 1, (1U << spec->path_count) - 1)
                              : fail(&scanner, at, "expected '{'");
    if (at && !comes_next(&at, '\n'))
        at = fail(&scanner, at, "text after the object");
    return at != NULL;
}

const char *scan_value_end(const char *at, const char *limit)
{
    struct scan_result result;
    return scan_value(&(struct scanner){.limit = limit, .result = &result}, at, 0, 0);
}

const char *scan_key(struct key *key, const char *value, size_t size)
{
    if (*value == '"')
        return escape_decode(key, value + 1, size - 2);
    return key_from_text(key, KEY_INTEGER, value, size)
               ? NULL
               : "is neither a string nor a signed 64-bit integer";
}
