#include "cli/tail/cursor_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/check.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/tail/rewrite.h"
#include "stream/document.h"
#include "json/json.h"

/* A file without "version" has version 1, which has only "group" and "key". */
#define VERSION 2

struct source {
    const char *path;
    char text[LIMIT_CURSOR_FILE_BYTES + 1];
    size_t size;
};

static bool fail(const char *action, const char *path, struct error *error)
{
    return error_set(error, ERROR_SYSTEM, "cannot %s the cursor file %s: %s", action, path,
                     strerror(errno));
}

static int64_t read_integer(const struct source *source, const char *field, int64_t otherwise)
{
    struct key value;
    document_key(source->text, source->size, field, &value);
    return value.type == KEY_INTEGER ? value.integer : otherwise;
}

/* Leaves `hex` alone if the field is missing. */
static bool read_hex(const struct source *source, const char *field, char *hex, size_t capacity,
                     struct error *error)
{
    struct key value;
    char text[LIMIT_KEY_BYTES + 1];
    if (!document_key(source->text, source->size, field, &value))
        return true;
    size_t size = key_to_text(&value, text);
    if (size >= capacity || strspn(text, "0123456789abcdef") != size)
        return error_set(error, ERROR_REFUSED, "the cursor file %s has a damaged \"%s\"",
                         source->path, field);
    memcpy(hex, text, size + 1);
    return true;
}

static void digest_key(const struct key *key, char digest[static FINGERPRINT_LINE_SIZE])
{
    char text[LIMIT_KEY_BYTES + 1];
    fingerprint_line(text, key_to_text(key, text), digest);
}

/* If somebody has edited the key, the fingerprints are those of another tuple and are not used. */
static bool read_fingerprints(const struct source *source, struct resume_point *point,
                              struct error *error)
{
    char recorded[FINGERPRINT_LINE_SIZE] = "";
    char present[FINGERPRINT_LINE_SIZE];
    digest_key(&point->key, present);
    if (!read_hex(source, "key_digest", recorded, sizeof recorded, error))
        return false;
    if (strcmp(recorded, present) != 0)
        return true;
    /* The wall clock is the only one that outlasts a reboot. */
    int64_t wall_ms = read_integer(source, "seen_ms", 0);
    int64_t age_ms = wall_ms > 0 ? clock_wall_ms() - wall_ms : -1;
    point->seen_ms = age_ms >= 0 ? clock_now_ms() - age_ms : TIME_NEVER;
    return read_hex(source, "digest", point->digest, sizeof point->digest, error) &&
           read_hex(source, "order", point->order, sizeof point->order, error);
}

static bool parse(const struct source *source, const char *group, struct resume_point *point,
                  struct error *error)
{
    if (strspn(source->text, " \t\r\n" TEXT_BOM) == source->size)
        return true;
    if (read_integer(source, "version", 1) > VERSION)
        return error_set(error, ERROR_REFUSED, "the cursor file %s is from a newer pgbaton",
                         source->path);
    *point = (struct resume_point){0};
    if (!document_key(source->text, source->size, "key", &point->key)) {
        point->epoch = read_integer(source, "epoch", 0);
        point->position = read_integer(source, "position", -1);
    }
    if (point->key.type == KEY_NONE && (point->epoch <= 0 || point->position < 0))
        return error_set(error, ERROR_REFUSED,
                         "%s is not a cursor file: expected a JSON object whose \"key\" is a "
                         "number, a string or an array of them",
                         source->path);
    struct key owner;
    char name[LIMIT_KEY_BYTES + 1];
    if (document_key(source->text, source->size, "group", &owner)) {
        key_to_text(&owner, name);
        if (strcmp(name, group) != 0)
            return error_set(error, ERROR_REFUSED, "the cursor file %s belongs to group \"%s\"",
                             source->path, name);
    }
    return point->key.type == KEY_NONE || read_fingerprints(source, point, error);
}

bool cursor_file_load(const char *path, const char *group, struct resume_point *point,
                      struct error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 &&
        (!S_ISREG(status.st_mode) || status.st_size > LIMIT_CURSOR_FILE_BYTES))
        return error_set(error, ERROR_REFUSED,
                         "%s is not a cursor file: expected a regular file of at most %d bytes",
                         path, LIMIT_CURSOR_FILE_BYTES);
    if (!rewrite_check(path))
        return fail("write", path, error);

    FILE *file = fopen(path, "re");
    if (!file)
        return errno == ENOENT || fail("read", path, error);
    struct source source = {.path = path};
    source.size = fread(source.text, 1, LIMIT_CURSOR_FILE_BYTES, file);
    bool read = !ferror(file) || fail("read", path, error);
    fclose(file);
    return read && parse(&source, group, point, error);
}

bool cursor_file_save(const char *path, const char *group, const struct resume_point *point,
                      struct error *error)
{
    char key[KEY_JSON_SIZE];
    cJSON *json = json_object();
    json_add_integer(json, "version", VERSION);
    json_add_text(json, "group", group);
    json_add(json, "key", check_alloc(cJSON_CreateRaw(key_to_json(&point->key, key))));
    if (point->key.type == KEY_NONE) {
        json_add_integer(json, "epoch", point->epoch);
        json_add_integer(json, "position", point->position);
    } else {
        char key_digest[FINGERPRINT_LINE_SIZE];
        digest_key(&point->key, key_digest);
        json_add_text(json, "key_digest", key_digest);
        json_add_text(json, "digest", point->digest);
        if (point->order[0])
            json_add_text(json, "order", point->order);
        json_add_integer(json, "seen_ms", clock_wall_ms() - (clock_now_ms() - point->seen_ms));
    }
    char *text = json_print(json, "\n");
    bool saved = rewrite_file(path, text) || fail("write", path, error);
    free(text);
    return saved;
}
