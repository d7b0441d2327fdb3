#include "stream/document.h"

#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "stream/scan.h"

bool document_key(const char *text, size_t size, const char *field, struct key *key)
{
    char *line = check_alloc(malloc(size + 1));
    memcpy(line, text, size);
    for (char *at = line; (at = memchr(at, '\n', size - (size_t)(at - line)));)
        *at = ' ';
    line[size] = '\n';
    size_t start = size >= BOM_SIZE && memcmp(line, BOM, BOM_SIZE) == 0 ? BOM_SIZE : 0;

    struct scan_path path;
    struct scan_result scan;
    bool found = scan_path_parse(&path, field, NULL) &&
                 scan_line(line + start, line + size + 1, &path, &scan) && scan.key &&
                 !scan_key(key, scan.key, scan.key_size);
    if (!found)
        key->type = KEY_NONE;
    free(line);
    return found;
}
