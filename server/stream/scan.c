/* No loop here checks for the end of the line: the newline is valid nowhere, so it stops them all.
 * Each step returns the place after what it read, or NULL. */
#include "stream/scan.h"

#include <string.h>

#include "base/text.h"
#include "stream/escape.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

/* Returns the first byte from `at` on that a string cannot simply hold: a quote, a backslash, a
 * control character or one beyond ASCII. */
typedef const char *skip_function(const char *at, const char *limit);

struct scanner {
    skip_function *skip_plain;
    const char *limit;
    const struct scan_path *path;
    struct scan_result *result;
    char *closers; /* the bracket that ends each open container */
    size_t depth;
    size_t path_depth; /* how many of the open containers lie on the way to the key */
    bool on_path;      /* so does the value that comes next */
    bool escaped;      /* the last string had an escape */
};

static const char *fail(const struct scanner *scanner, const char *at, const char *problem)
{
    scanner->result->problem = *at == '\n' ? "the line ends too early" : problem;
    scanner->result->problem_at = at;
    return NULL;
}

static const char *skip_plain_portable(const char *at, const char *limit)
{
    const uint64_t ones = UINT64_MAX / 255;
    for (uint64_t word = 0; limit - at >= (ptrdiff_t)sizeof word; at += sizeof word) {
        memcpy(&word, at, sizeof word);
        /* Subtracting sets the top bit of a byte that was smaller. */
        uint64_t special = word | (word - ones * ' ') | ((word ^ (ones * '"')) - ones) |
                           ((word ^ (ones * '\\')) - ones);
        if (special & (ones * 0x80))
            break;
    }
    while ((signed char)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    return at;
}

static const char *skip_space(const char *at)
{
    while ((unsigned char)*at <= ' ' && (*at == ' ' || *at == '\t' || *at == '\r'))
        at++;
    return at;
}

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static const char *scan_digits(const struct scanner *scanner, const char *at)
{
    if (!is_digit(*at))
        return fail(scanner, at, "expected a digit");
    while (is_digit(*at))
        at++;
    return at;
}

static const char *scan_number(const struct scanner *scanner, const char *at)
{
    at += *at == '-';
    at = *at == '0' ? at + 1 : scan_digits(scanner, at);
    if (at && *at == '.')
        at = scan_digits(scanner, at + 1);
    if (at && (*at == 'e' || *at == 'E'))
        at = scan_digits(scanner, at + 1 + (at[1] == '+' || at[1] == '-'));
    return at;
}

static const char *scan_word(const struct scanner *scanner, const char *at, const char *word)
{
    size_t size = strlen(word);
    if ((size_t)(scanner->limit - at) < size || memcmp(at, word, size) != 0)
        return fail(scanner, at, "expected a value");
    return at + size;
}

static const char *scan_string(struct scanner *scanner, const char *at)
{
    scanner->escaped = false;
    for (at = scanner->skip_plain(at + 1, scanner->limit); *at != '"';) {
        size_t size = 0;
        if (*at == '\\') {
            scanner->escaped = true;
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
        at = scanner->skip_plain(at + size, scanner->limit);
    }
    return at + 1;
}

static bool is_next_field(const struct scanner *scanner, const char *name, size_t size)
{
    const uint16_t *starts = &scanner->path->starts[scanner->depth - 1];
    const char *field = scanner->path->text + starts[0];
    size_t field_size = (size_t)(starts[1] - starts[0] - 1);
    struct key plain;
    if (scanner->escaped) {
        if (escape_decode(&plain, name, size))
            return false;
        name = plain.bytes;
        size = plain.size;
    }
    return size == field_size && memcmp(name, field, size) == 0;
}

/* Reads what precedes a value in the innermost container: in an object, a name and a colon. */
static const char *scan_lead_in(struct scanner *scanner, const char *at)
{
    scanner->on_path = false;
    if (scanner->closers[scanner->depth - 1] == ']')
        return at;
    if (*at != '"')
        return fail(scanner, at, "expected a field name in double quotes");
    const char *end = scan_string(scanner, at);
    if (!end)
        return NULL;
    if (scanner->depth == scanner->path_depth &&
        is_next_field(scanner, at + 1, (size_t)(end - at) - 2)) {
        scanner->on_path = true;
        scanner->result->key = NULL;
    }
    at = skip_space(end);
    return *at == ':' ? skip_space(at + 1) : fail(scanner, at, "expected ':'");
}

static const char *scan_scalar(struct scanner *scanner, const char *at)
{
    if (*at == '"')
        return scan_string(scanner, at);
    if (is_digit(*at) || *at == '-')
        return scan_number(scanner, at);
    if (*at == 't')
        return scan_word(scanner, at, "true");
    return *at == 'f' ? scan_word(scanner, at, "false") : scan_word(scanner, at, "null");
}

static void note_value(const struct scanner *scanner, const char *start, const char *end)
{
    if (scanner->on_path && scanner->depth == scanner->path->count && end) {
        scanner->result->key = start;
        scanner->result->key_size = (size_t)(end - start);
    }
}

/* Opens containers until it has read a scalar, or stands before the end of an empty one. */
static const char *scan_inwards(struct scanner *scanner, const char *at)
{
    while (*at == '{' || *at == '[') {
        if (scanner->depth == LIMIT_JSON_DEPTH)
            return fail(scanner, at, "nested too deeply");
        note_value(scanner, at, at + 1);
        if (scanner->on_path && *at == '{' && scanner->depth < scanner->path->count)
            scanner->path_depth++;
        char closer = *at == '{' ? '}' : ']';
        scanner->closers[scanner->depth++] = closer;
        at = skip_space(at + 1);
        if (*at == closer)
            return at;
        at = scan_lead_in(scanner, at);
        if (!at)
            return NULL;
    }
    const char *end = scan_scalar(scanner, at);
    note_value(scanner, at, end);
    return end;
}

/* Closes containers until it stands before the next value, or none is open. */
static const char *scan_outwards(struct scanner *scanner, const char *at)
{
    for (at = skip_space(at); scanner->depth > 0; at = skip_space(at + 1)) {
        if (*at == ',')
            return scan_lead_in(scanner, skip_space(at + 1));
        if (*at != scanner->closers[scanner->depth - 1])
            return fail(scanner, at, "expected ',' or a closing bracket");
        scanner->path_depth -= scanner->path_depth == scanner->depth;
        scanner->depth--;
    }
    return *at == '\n' ? at : fail(scanner, at, "text after the object");
}

static bool scan_line(skip_function *skip_plain, const char *line, const char *limit,
                      const struct scan_path *path, struct scan_result *result)
{
    char closers[LIMIT_JSON_DEPTH];
    struct scanner scanner = {
        .skip_plain = skip_plain,
        .limit = limit,
        .path = path,
        .result = result,
        .closers = closers,
        .on_path = path->count > 0,
    };
    *result = (struct scan_result){0};
    const char *at = skip_space(line);
    if (*at != '{')
        return fail(&scanner, at, "expected '{'") != NULL;
    do {
        at = scan_inwards(&scanner, at);
        at = at ? scan_outwards(&scanner, at) : NULL;
    } while (at && scanner.depth > 0);
    return at != NULL;
}

/* `flatten` makes one copy of the whole scanner for each way to skip. */
__attribute__((flatten)) bool scan_portable(const char *line, const char *limit,
                                            const struct scan_path *path,
                                            struct scan_result *result)
{
    return scan_line(skip_plain_portable, line, limit, path, result);
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static inline const char *skip_plain_avx2(const char *at,
                                                                          const char *limit)
{
    for (; limit - at >= (ptrdiff_t)sizeof(__m256i); at += sizeof(__m256i)) {
        __m256i bytes = _mm256_loadu_si256((const void *)at);
        __m256i marks = _mm256_or_si256(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('"')),
                                        _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\\')));
        /* The comparison is signed, so bytes beyond ASCII are below the space too. */
        __m256i low = _mm256_cmpgt_epi8(_mm256_set1_epi8(' '), bytes);
        unsigned special = (unsigned)_mm256_movemask_epi8(_mm256_or_si256(marks, low));
        if (special)
            return at + __builtin_ctz(special);
    }
    return skip_plain_portable(at, limit);
}

__attribute__((target("avx2"), flatten)) static bool scan_avx2(const char *line, const char *limit,
                                                               const struct scan_path *path,
                                                               struct scan_result *result)
{
    return scan_line(skip_plain_avx2, line, limit, path, result);
}
#endif

scan_function *scan_fastest(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return scan_avx2;
#endif
    return scan_portable;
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
