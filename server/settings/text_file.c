#include "settings/text_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "base/limits.h"
#include "base/text.h"

char *text_file_read(const char *file, struct error *error)
{
    FILE *stream = fopen(file, "re");
    if (stream == NULL) {
        error_set(error, ERROR_INVALID, "cannot read %s: %s", file, strerror(errno));
        return NULL;
    }
    char *bytes = check_alloc(malloc(LIMIT_CONFIG_BYTES + 1));
    size_t size = fread(bytes, 1, LIMIT_CONFIG_BYTES + 1, stream);
    char *text = NULL;
    if (ferror(stream)) {
        error_set(error, ERROR_INVALID, "cannot read %s: %s", file, strerror(errno));
    } else if (size > LIMIT_CONFIG_BYTES) {
        error_set(error, ERROR_INVALID, "%s is larger than %d bytes", file, LIMIT_CONFIG_BYTES);
    } else if (memchr(bytes, '\0', size) != NULL) {
        error_set(error, ERROR_INVALID, "%s has NUL bytes, as UTF-16 does; save it as UTF-8", file);
    } else {
        size_t skip = size >= strlen(TEXT_BOM) && memcmp(bytes, TEXT_BOM, strlen(TEXT_BOM)) == 0
                          ? strlen(TEXT_BOM)
                          : 0;
        text = check_alloc(strndup(bytes + skip, size - skip));
    }
    free(bytes);
    (void)fclose(stream);
    return text;
}
