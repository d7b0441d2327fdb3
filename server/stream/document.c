#include "stream/document.h"

#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "stream/key_reader.h"

/* `key` may be NULL. */
static bool scan_document(const char *text, size_t size, const char *field, struct key *key)
{
    char *line = check_alloc(malloc(size + 1));
    memcpy(line, text, size);
    for (char *at = line; (at = memchr(at, '\n', size - (size_t)(at - line)));)
        *at = ' ';
    line[size] = '\n';
    size_t start = size >= BOM_SIZE && memcmp(line, BOM, BOM_SIZE) == 0 ? BOM_SIZE : 0;

    struct key_spec spec;
    struct scan_result scan;
    bool good = key_spec_parse(&spec, field, NULL) &&
                scan_line(line + start, line + size + 1, &spec, &scan) &&
                (!key || key_of_json(scan.values[0], key));
    free(line);
    return good;
}

bool document_key(const char *text, size_t size, const char *field, struct key *key)
{
    bool found = scan_document(text, size, field, key);
    if (!found)
        key->type = KEY_NONE;
    return found;
}

bool document_is_object(const char *text, size_t size)
{
    return scan_document(text, size, "", NULL);
}
