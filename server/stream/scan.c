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
    const struct scan_path *path;
    struct scan_result *result;
    const char *last_escape;
};

struct name {
    const char *text;
    size_t size;
};

static const char *scan_container(struct scanner *scanner, const char *at, size_t depth,
                                  bool on_path);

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

/* `depth` containers are open around it. With `on_path`, it lies on the way to the key. */
static COMMON const char *scan_value(struct scanner *scanner, const char *at, size_t depth,
                                     bool on_path)
{
    if (comes_next(&at, '"'))
        return scan_string(scanner, at);
    if ((*at >= '0' && *at <= '9') || *at == '-')
        return scan_number(scanner, at);
    if (*at == '{' || *at == '[')
        return scan_container(scanner, at, depth + 1, on_path);
    if (*at == 't')
        return scan_word(scanner, at, "true");
    return *at == 'f' ? scan_word(scanner, at, "false") : scan_word(scanner, at, "null");
}

/* The value of a field of the key's path: the key itself, or what should hold it. */
static RARE const char *scan_value_on_path(struct scanner *scanner, const char *at, size_t depth)
{
    bool is_key = depth == scanner->path->count;
    scanner->result->key = NULL;
    at = skip_space(at);
    const char *end = scan_value(scanner, at, depth, !is_key);
    if (is_key && end) {
        scanner->result->key = at;
        scanner->result->key_size = *at == '{' || *at == '[' ? 1 : (size_t)(end - at);
    }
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

/* `wanted` is the next field of the key's path, or empty in an object that is not on it. */
static COMMON const char *scan_field(struct scanner *scanner, const char *at, size_t depth,
                                     struct name wanted)
{
    if (!comes_next(&at, '"'))
        return fail(scanner, at, "expected a field name in double quotes");
    const char *name = at + 1;
    at = scan_string(scanner, at);
    if (!at)
        return NULL;
    bool on_path =
        wanted.size && is_wanted(scanner, (struct name){name, (size_t)(at - name) - 1}, wanted);
    if (!comes_next(&at, ':'))
        return fail(scanner, at, "expected ':'");
    return on_path ? scan_value_on_path(scanner, at + 1, depth)
                   : scan_value(scanner, at + 1, depth, false);
}

static COMMON const char *scan_items(struct scanner *scanner, const char *at, size_t depth,
                                     struct name wanted, char closer)
{
    at = skip_space(at);
    if (*at == closer)
        return at + 1;
    for (;; at++) {
        at = closer == '}' ? scan_field(scanner, at, depth, wanted)
                           : scan_value(scanner, at, depth, false);
        if (!at)
            return NULL;
        if (!comes_next(&at, ','))
            return *at == closer ? at + 1 : fail(scanner, at, "expected ',' or a closing bracket");
    }
}

/* `depth` counts this container too. */
static const char *scan_container(struct scanner *scanner, const char *at, size_t depth,
                                  bool on_path)
{
    if (depth > LIMIT_JSON_DEPTH)
        return fail(scanner, at, "nested too deeply");
    struct name wanted = {"", 0};
    if (*at == '[')
        return scan_items(scanner, at + 1, depth, wanted, ']');
    if (on_path) {
        const uint16_t *starts = &scanner->path->starts[depth - 1];
        wanted.text = scanner->path->text + starts[0];
        wanted.size = (size_t)(starts[1] - starts[0] - 1);
    }
    return scan_items(scanner, at + 1, depth, wanted, '}');
}

bool scan_line(const char *line, const char *limit, const struct scan_path *path,
               struct scan_result *result)
{
    struct scanner scanner = {
        .limit = limit,
        .path = path,
        .result = result,
        .last_escape = line,
    };
    *result = (struct scan_result){0};
    const char *at = line;
    at = comes_next(&at, '{') ? scan_container(&scanner, at, 1, path->count > 0)
                              : fail(&scanner, at, "expected '{'");
    if (at && !comes_next(&at, '\n'))
        at = fail(&scanner, at, "text after the object");
    return at != NULL;
}

bool scan_path_parse(struct scan_path *path, const char *text, struct error *error)
{
    *path = (struct scan_path){.text = text};
    for (const char *field = text; *text;) {
        size_t size = strcspn(field, ".");
        if (size == 0)
            return error_set(error, ERROR_INVALID,
                             "key \"%s\" has an empty field name; write it like seq or meta.id",
                             text);
        if (path->count == LIMIT_KEY_DEPTH)
            return error_set(error, ERROR_INVALID, "key has more than %d fields", LIMIT_KEY_DEPTH);
        path->starts[++path->count] = (uint16_t)((size_t)(field - text) + size + 1);
        if (!field[size])
            break;
        field += size + 1;
    }
    return true;
}

const char *scan_key(struct key *key, const char *value, size_t size)
{
    if (*value == '"')
        return escape_decode(key, value + 1, size - 2);
    return key_from_text(key, KEY_INTEGER, value, size)
               ? NULL
               : "is neither a string nor a signed 64-bit integer";
}
