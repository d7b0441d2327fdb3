#include "cli/follow/bookmark.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "stream/document.h"

#define FILE_MAX_BYTES 16384

static bool fail(const char *action, const char *path, struct error *error)
{
    return error_set(error, ERROR_SYSTEM, "cannot %s the cursor file %s: %s", action, path,
                     strerror(errno));
}

static FILE *open_draft(const char *path, char draft[static PATH_MAX])
{
    errno = ENAMETOOLONG;
    if (snprintf(draft, PATH_MAX, "%s.tmp", path) >= PATH_MAX)
        return NULL;
    unlink(draft);
    return fopen(draft, "wxe");
}

static bool parse(const char *text, size_t size, const char *path, const char *group,
                  struct key *key, struct error *error)
{
    if (strspn(text, " \t\r\n\xef\xbb\xbf") == size)
        return true;
    if (!document_key(text, size, "key", key))
        return error_set(error, ERROR_REFUSED,
                         "%s is not a cursor file: expected a JSON object whose \"key\" is a "
                         "number, a string or an array of them",
                         path);
    struct key owner;
    char name[LIMIT_KEY_BYTES + 1];
    if (!document_key(text, size, "group", &owner))
        return true;
    key_to_text(&owner, name);
    return strcmp(name, group) == 0 ||
           error_set(error, ERROR_REFUSED, "the cursor file %s belongs to group \"%s\"", path,
                     name);
}

bool bookmark_load(const char *path, const char *group, struct key *key, struct error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && (!S_ISREG(status.st_mode) || status.st_size > FILE_MAX_BYTES))
        return error_set(error, ERROR_REFUSED,
                         "%s is not a cursor file: expected a regular file of at most %d bytes",
                         path, FILE_MAX_BYTES);
    char draft[PATH_MAX];
    FILE *file = open_draft(path, draft);
    if (!file || fclose(file) != 0 || unlink(draft) != 0)
        return fail("write", path, error);

    file = fopen(path, "re");
    if (!file)
        return errno == ENOENT || fail("read", path, error);
    char text[FILE_MAX_BYTES + 1];
    size_t size = fread(text, 1, FILE_MAX_BYTES, file);
    text[size] = '\0';
    bool read = !ferror(file) || fail("read", path, error);
    fclose(file);
    return read && parse(text, size, path, group, key, error);
}

bool bookmark_save(const char *path, const char *group, const struct key *key, struct error *error)
{
    struct key name;
    char name_json[KEY_JSON_SIZE];
    char key_json[KEY_JSON_SIZE];
    key_from_text(&name, KEY_STRING, group, strlen(group));

    char draft[PATH_MAX];
    FILE *file = open_draft(path, draft);
    if (!file)
        return fail("write", path, error);
    bool written = fprintf(file, "{\"group\":%s,\"key\":%s}\n", key_to_json(&name, name_json),
                           key_to_json(key, key_json)) > 0 &&
                   fflush(file) == 0 && fdatasync(fileno(file)) == 0;
    written = fclose(file) == 0 && written;
    return (written && rename(draft, path) == 0) || fail("write", path, error);
}
