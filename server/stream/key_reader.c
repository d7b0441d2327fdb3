#include "stream/key_reader.h"

#include <ctype.h>
#include <string.h>

#include <gnutls/crypto.h>

#include "base/check.h"
#include "stream/escape.h"
#include "stream/number.h"

#define SHA256_BYTES 32
#define SHOWN_BYTES 40
#define SPACES " \t\r"

static const char hex[] = "0123456789abcdef";

bool key_scan_line(const struct key_spec *spec, bool is_json, const char *line, size_t size,
                   const char *limit, struct scan_result *scan)
{
    if (is_json && !scan_line(line, limit, spec, scan))
        return false;
    if (spec->kind == KEY_SPEC_LINE) {
        unsigned char digest[SHA256_BYTES];
        CHECK(gnutls_hash_fast(GNUTLS_DIG_SHA256, line, size, digest) == 0);
        memcpy(scan->digest, digest, sizeof scan->digest);
    }
    return true;
}

static void read_digest(const struct scan_result *scan, struct key *key)
{
    key->type = KEY_STRING;
    key->size = 0;
    for (size_t i = 0; i < sizeof scan->digest; i++) {
        key->bytes[key->size++] = hex[scan->digest[i] / 16];
        key->bytes[key->size++] = hex[scan->digest[i] % 16];
    }
}

static bool is_null(struct scan_value value)
{
    return !value.text || *value.text == 'n';
}

/* Null gives KEY_NONE. Returns NULL, or what is wrong. */
static const char *read_scalar(struct scan_value value, struct key *key)
{
    key->type = KEY_NONE;
    if (is_null(value))
        return NULL;
    if (*value.text == '"')
        return escape_decode(key, value.text + 1, value.size - 2);
    if (*value.text != '-' && !isdigit((unsigned char)*value.text))
        return "is neither a number nor a string";
    key->type = KEY_NUMBER;
    key->size = number_canonical(value.text, value.size, key->bytes);
    return key->size > 0 ? NULL : "is a number with too many digits";
}

/* A list begins empty, and is whole after each item. Returns NULL, or what is wrong. */
static const char *append_item(struct key *list, struct scan_value value)
{
    struct key item;
    const char *problem = read_scalar(value, &item);
    if (problem)
        return problem;
    char json[KEY_JSON_SIZE];
    size_t size = strlen(key_to_json(&item, json));
    size_t start = list->size > 0 ? list->size : 1;
    if (start + size + 1 > LIMIT_KEY_BYTES)
        return "makes the key's text too long";
    list->bytes[start - 1] = list->size > 0 ? ',' : '[';
    memcpy(list->bytes + start, json, size);
    list->bytes[start + size] = ']';
    list->size = start + size + 1;
    return NULL;
}

__attribute__((cold)) static bool refuse(const struct key_spec *spec, size_t path,
                                         struct scan_value value, const char *problem,
                                         const char *hint, struct error *error)
{
    char name[KEY_SPEC_PATH_SIZE];
    key_spec_path(spec, path, name);
    if (!value.text)
        return error_set(error, ERROR_INVALID, "key \"%s\" is missing%s", name, hint);
    size_t size = strchr("{[", *value.text)  ? 1
                  : value.size < SHOWN_BYTES ? value.size
                                             : SHOWN_BYTES;
    return error_set(error, ERROR_INVALID, "key \"%s\" %s: %.*s%s%s", name, problem, (int)size,
                     value.text, size < value.size ? "..." : "", hint);
}

static bool read_plain(const struct key_spec *spec, struct scan_value value, struct key *key,
                       struct error *error)
{
    const char *problem = value.text ? scan_key(key, value.text, value.size) : "";
    if (!problem)
        return true;
    bool is_number = value.text && (*value.text == '-' || isdigit((unsigned char)*value.text));
    return refuse(spec, 0, value, problem,
                  is_number ? "; for any number, start the key setting with a dot" : "", error);
}

static bool read_paths(const struct key_spec *spec, const struct scan_value *values,
                       bool allow_null, struct key *key, struct error *error)
{
    bool is_list = spec->path_count > 1;
    size_t null_count = 0;
    for (size_t i = 0; i < spec->path_count; i++)
        null_count += is_null(values[i]);
    if (is_list && null_count == spec->path_count)
        return error_set(error, ERROR_INVALID, "all fields of the key are missing or null");
    key->type = KEY_LIST;
    key->size = 0;
    for (size_t i = 0; i < spec->path_count; i++) {
        if (is_null(values[i]) && !(is_list && allow_null))
            return refuse(spec, i, values[i], "has no value",
                          is_list ? "; only key-order = unique allows that" : "", error);
        const char *problem = is_list ? append_item(key, values[i]) : read_scalar(values[i], key);
        if (problem)
            return refuse(spec, i, values[i], problem, "", error);
    }
    return true;
}

bool key_of_scan(const struct key_spec *spec, const struct scan_result *scan, bool allow_null,
                 struct key *key, struct error *error)
{
    if (spec->kind == KEY_SPEC_PLAIN)
        return read_plain(spec, scan->values[0], key, error);
    if (spec->kind == KEY_SPEC_PATHS)
        return read_paths(spec, scan->values, allow_null, key, error);
    key->type = KEY_NONE;
    if (spec->kind == KEY_SPEC_LINE)
        read_digest(scan, key);
    return true;
}

bool key_of_line(const struct key_spec *spec, const char *line, size_t size, const char *limit,
                 struct key *key, struct error *error)
{
    struct scan_result scan;
    if (!key_scan_line(spec, spec->path_count > 0, line, size, limit, &scan))
        return error_set(error, ERROR_INVALID, "not a JSON object: %s", scan.problem);
    return key_of_scan(spec, &scan, true, key, error);
}

/* Returns the number of items, or 0 if the value is not a list of a key. */
static size_t read_list(struct scan_value value, struct key *key)
{
    const char *end = value.text + value.size;
    size_t count = 0;
    key->type = KEY_LIST;
    key->size = 0;
    for (const char *at = value.text; *value.text == '[' && *at != ']'; count++) {
        const char *item = at + 1 + strspn(at + 1, SPACES);
        at = scan_value_end(item, end);
        if (!at || append_item(key, (struct scan_value){item, (size_t)(at - item)}))
            return 0;
        at += strspn(at, SPACES);
    }
    return count;
}

bool key_of_json(struct scan_value value, struct key *key)
{
    return !is_null(value) && (!scan_key(key, value.text, value.size) || !read_scalar(value, key) ||
                               read_list(value, key) > 0);
}

static bool is_digest(struct key *key)
{
    for (size_t i = 0; i < key->size; i++) {
        if (!isxdigit((unsigned char)key->bytes[i]))
            return false;
        key->bytes[i] = (char)tolower((unsigned char)key->bytes[i]);
    }
    return key->size == (size_t)2 * SCAN_DIGEST_BYTES;
}

/* The text must be one JSON value: a number, or a list with an item for each path. */
static bool parse_json(const struct key_spec *spec, const struct key *text, struct key *key)
{
    char line[LIMIT_KEY_BYTES + 1];
    memcpy(line, text->bytes, text->size);
    line[text->size] = '\n';
    struct scan_value value = {line, text->size};
    if (scan_value_end(line, line + text->size + 1) != line + text->size)
        return false;
    if (spec->path_count > 1)
        return read_list(value, key) == spec->path_count;
    return !read_scalar(value, key) && key->type == KEY_NUMBER;
}

const char *key_of_user_text(const struct key_spec *spec, enum key_type type, struct key *key)
{
    if (key->type == KEY_NUMBER && type == KEY_STRING)
        key->type = KEY_STRING; /* the field has turned out to hold both */
    if (key->type != KEY_STRING)
        return NULL;
    struct key read = *key;
    if (spec->kind == KEY_SPEC_LINE && !is_digest(&read))
        return "32 hexadecimal digits";
    if (spec->path_count > 1 && !parse_json(spec, key, &read))
        return "a JSON array with one value for each field";
    if (type == KEY_NUMBER && !parse_json(spec, key, &read))
        return "a number";
    if (type == KEY_INTEGER && !key_from_text(&read, KEY_INTEGER, key->bytes, key->size))
        return "a 64-bit integer";
    *key = read;
    return NULL;
}
