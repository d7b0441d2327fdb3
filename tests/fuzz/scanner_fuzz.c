/* Any bytes: the scanner must stay inside the line, and find only keys that read back.
 * What follows the first line may match its shape only if the scanner finds the same.
 * The first line is also tried as a `key` setting, and as the text of `after`. */
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "stream/key_reader.h"
#include "stream/shape.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool same_text(const struct key *a, const struct key *b)
{
    char texts[2][LIMIT_KEY_BYTES + 1];
    size_t size = key_to_text(a, texts[0]);
    return size == key_to_text(b, texts[1]) && memcmp(texts[0], texts[1], size) == 0;
}

/* A key comes back from its text, as in `after`, and from its JSON, as in a cursor file. */
static void check_key(const struct key_spec *spec, const struct key *key)
{
    struct key again;
    char text[KEY_JSON_SIZE + 1];
    CHECK(key_from_text(&again, KEY_STRING, text, key_to_text(key, text)));
    CHECK(!key_of_user_text(spec, key->type, &again));
    CHECK(key->type == again.type && key_compare(key, &again) == 0 && same_text(key, &again));

    size_t size = strlen(key_to_json(key, text));
    text[size] = '\n';
    CHECK(scan_value_end(text, text + size + 1) == text + size);
    CHECK(key_of_json((struct scan_value){text, size}, &again) && same_text(key, &again));
}

/* Keys are equal only if their texts are, and rounding to doubles never reverses their order. */
static void check_order(const struct key *a, const struct key *b)
{
    int order = key_compare(a, b);
    CHECK((order == 0) == same_text(a, b) && (order < 0) == (key_compare(b, a) > 0));
    char texts[2][KEY_JSON_SIZE];
    if (a->type == KEY_NUMBER && order < 0)
        CHECK(strtod(key_to_json(a, texts[0]), NULL) <= strtod(key_to_json(b, texts[1]), NULL));
}

static void check_shape(const struct key_spec *spec, const char *line,
                        const struct scan_result *scan, const char *next, const char *limit)
{
    /* A value that is an object or an array is refused, so no shape is learnt from it. */
    for (size_t i = 0; i < spec->path_count; i++)
        if (scan->values[i].text && strchr("{[", *scan->values[i].text))
            return;
    struct shape shape;
    struct scan_result quick;
    struct scan_result full;
    shape_learn(&shape, line, scan, spec->path_count);
    const char *newline = shape_match(&shape, next, limit, &quick);
    if (!newline)
        return;
    CHECK(newline == memchr(next, '\n', (size_t)(limit - next)));
    CHECK(scan_line(next, limit, spec, &full));
    for (size_t i = 0; i < spec->path_count; i++)
        CHECK(quick.values[i].text == full.values[i].text &&
              (!full.values[i].text || quick.values[i].size == full.values[i].size));
}

static void check_lines(const struct key_spec *spec, const char *line, const char *limit)
{
    const char *next = (const char *)memchr(line, '\n', (size_t)(limit - line)) + 1;
    struct scan_result scan;
    bool valid = key_scan_line(spec, true, line, (size_t)(next - 1 - line), limit, &scan);
    CHECK(valid ? !scan.problem : scan.problem && scan.problem_at < next);
    if (!valid)
        return;
    check_shape(spec, line, &scan, next, limit);

    struct key key;
    struct error error;
    if (!key_of_scan(spec, &scan, true, &key, &error) || key.type == KEY_NONE)
        return;
    check_key(spec, &key);
    char text[KEY_JSON_SIZE];
    if (key.type == KEY_NUMBER)
        CHECK(strtod(key_to_json(&key, text), NULL) == strtod(scan.values[0].text, NULL));
    const char *end = memchr(next, '\n', (size_t)(limit - next));
    struct key other;
    if (end && key_of_line(spec, next, (size_t)(end - next), limit, &other, &error) &&
        other.type == key.type)
        check_order(&key, &other);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *line = check_alloc(malloc(size + 1));
    memcpy(line, data, size);
    line[size] = '\n';
    const char *limit = line + size + 1;
    size_t first_size = (size_t)((char *)memchr(line, '\n', size + 1) - line);

    static const char *const settings[] = {"", "k", "m.k", ".", ".k", ".k,.m.k,.m.\"a.b\""};
    struct key_spec spec;
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        CHECK(key_spec_parse(&spec, settings[i], NULL));
        check_lines(&spec, line, limit);
        struct key after;
        if (key_from_text(&after, KEY_STRING, line, first_size) &&
            !key_of_user_text(&spec, spec.path_count == 1 ? KEY_NUMBER : KEY_NONE, &after) &&
            after.type != KEY_STRING)
            check_key(&spec, &after);
    }

    char *setting = check_alloc(strndup(line, first_size));
    struct error error;
    if (key_spec_parse(&spec, setting, &error) && first_size < size)
        check_lines(&spec, line + first_size + 1, limit);
    free(setting);
    free(line);
    return 0;
}
