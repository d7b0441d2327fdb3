/* Any bytes: the scanner must stay inside the line, and find only keys that read back.
 * What follows the first line may match its shape only if the scanner finds the same. */
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "stream/shape.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_key(const struct scan_result *result)
{
    struct key key;
    struct key again;
    char json[KEY_JSON_SIZE];
    if (!result->key || scan_key(&key, result->key, result->key_size))
        return;
    key_to_json(&key, json);
    CHECK(!scan_key(&again, json, strlen(json)));
    CHECK(key.type == again.type && key_compare(&key, &again) == 0);
}

static void check_shape(const char *line, const char *key, const char *next, const char *limit,
                        const struct scan_path *path)
{
    struct shape shape;
    struct scan_result quick;
    struct scan_result full;
    shape_learn(&shape, line, key);
    const char *newline = shape_match(&shape, next, limit, &quick);
    if (!newline)
        return;
    CHECK(newline == memchr(next, '\n', (size_t)(limit - next)));
    CHECK(scan_line(next, limit, path, &full));
    CHECK(quick.key == full.key && (!full.key || quick.key_size == full.key_size));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *line = check_alloc(malloc(size + 1));
    memcpy(line, data, size);
    line[size] = '\n';
    const char *limit = line + size + 1;
    const char *newline = memchr(line, '\n', size + 1);

    static const char *const fields[] = {"", "k", "m.k"};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        struct scan_path path;
        struct scan_result scan;
        CHECK(scan_path_parse(&path, fields[i], NULL));
        bool valid = scan_line(line, limit, &path, &scan);
        CHECK(valid ? !scan.problem : scan.problem && scan.problem_at <= newline);
        if (valid)
            check_key(&scan);
        /* A key that is an object or an array is refused, so no shape is learnt from it. */
        if (valid && !(scan.key && strchr("{[", *scan.key)))
            check_shape(line, scan.key, newline + 1, limit, &path);
    }
    free(line);
    return 0;
}
