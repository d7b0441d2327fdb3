/* inih skips blank lines and comments, finds each key, and reports lines that are none of these.
 * Headings and values are read from the whole line here, because inih cuts a heading at 49 bytes
 * and a line at 200, skips empty sections and knows no quotes. */
#include "settings/ini.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <ini.h>

#include "base/check.h"
#include "base/limits.h"
#include "base/text.h"

#define SPACES " \t"

struct walk {
    const struct ini_visitor *visitor;
    void *user;
    struct error *error;
    char *rest; /* of a copy of the text, which is cut into lines in place */
    char *line;
    int line_number;
    bool failed;
};

static char *unquote(char *text)
{
    size_t size = strlen(text);
    if ((text[0] == '"' || text[0] == '\'') && strchr(text + 1, text[0]) == text + size - 1) {
        text[size - 1] = '\0';
        return text + 1;
    }
    return text;
}

static void normalise_word(char *word)
{
    for (; *word != '\0'; word++)
        *word = (char)(*word == '_' ? '-' : tolower((unsigned char)*word));
}

/* A comment starts a word, outside quotes. Right after "=" it takes a space too, so that
 * "password = #1" keeps its password. */
static void cut_comment(char *value)
{
    char quote = '\0';
    bool starts_word = true;
    bool after_equals = true;
    for (char *at = value; *at != '\0'; at++) {
        if (*at == '\\' && at[1] != '\0') {
            at++;
            starts_word = after_equals = false;
            continue;
        }
        if (quote != '\0') {
            quote = (char)(*at == quote ? '\0' : quote);
        } else if ((*at == '"' || *at == '\'') && (starts_word || after_equals)) {
            quote = *at;
        } else if ((*at == ';' || *at == '#') && starts_word &&
                   (!after_equals || strchr(SPACES, at[1]) != NULL)) {
            *at = '\0';
            return;
        }
        starts_word = strchr(SPACES, *at) != NULL;
        after_equals = *at == '=' || (after_equals && starts_word);
    }
}

static bool visit_heading(struct walk *walk, char *heading)
{
    /* A name may hold "]": the heading ends at the first one that only a comment follows. */
    char *end = strchr(heading, ']');
    while (end != NULL && strchr(";#", end[1 + strspn(end + 1, SPACES)]) == NULL)
        end = strchr(end + 1, ']');
    if (end == NULL)
        return error_set(walk->error, ERROR_INVALID, "a heading must end with \"]\"");
    *end = '\0';
    char *kind = text_trim(heading + 1);
    char *name = kind + strcspn(kind, SPACES);
    if (*name != '\0')
        *name++ = '\0';
    normalise_word(kind);
    return walk->visitor->section(walk->user, kind, unquote(text_trim(name)), walk->line_number,
                                  walk->error);
}

/* Text copied from a web page or a chat has these. Unseen in a path or a group's name, one would
 * make a second election. */
static bool check_blanks(const char *line, struct error *error)
{
    static const struct {
        const char *bytes;
        const char *name;
    } blanks[] = {
        {"\xC2\xA0", "a no-break space (U+00A0)"},
        {"\xE2\x80\x8B", "a zero-width space (U+200B)"},
        {"\xE2\x80\xAF", "a narrow no-break space (U+202F)"},
        {"\xE3\x80\x80", "a full-width space (U+3000)"},
        {TEXT_BOM, "a byte-order mark (U+FEFF)"},
    };
    for (size_t i = 0; i < COUNT_OF(blanks); i++) {
        if (strstr(line, blanks[i].bytes) != NULL) {
            return error_set(error, ERROR_INVALID, "the line has %s; retype it with plain spaces",
                             blanks[i].name);
        }
    }
    return true;
}

/* Feeds inih. Lines lose their indentation, which inih would take for a continued value. */
static char *next_line(char *buffer, int buffer_size, void *stream)
{
    struct walk *walk = stream;
    if (walk->failed || walk->rest == NULL)
        return NULL;
    size_t size = strcspn(walk->rest, "\r\n");
    bool crlf = strncmp(walk->rest + size, "\r\n", 2) == 0;
    char *line = walk->line = text_trim(strsep(&walk->rest, "\r\n"));
    if (crlf)
        walk->rest++;
    walk->line_number++;
    if (size > LIMIT_CONFIG_LINE_BYTES) {
        walk->failed = !error_set(walk->error, ERROR_INVALID, "the line is longer than %d bytes",
                                  LIMIT_CONFIG_LINE_BYTES);
    } else if (line[0] != ';' && line[0] != '#' && !check_blanks(line, walk->error)) {
        walk->failed = true;
    } else if (line[0] == '[') {
        walk->failed = !visit_heading(walk, line);
        line[0] = '\0';
    }
    (void)snprintf(buffer, (size_t)buffer_size, "%.*s\n", buffer_size - 3, line);
    return walk->failed ? NULL : buffer;
}

static int visit_entry(void *user, const char *section, const char *name, const char *cut_value)
{
    (void)section;
    (void)cut_value;
    struct walk *walk = user;
    const char *raw = text_trim(walk->line + strcspn(walk->line, "=:") + 1);
    char *key = check_alloc(strdup(name));
    char *value = check_alloc(strdup(raw));
    normalise_word(key);
    cut_comment(value);
    walk->failed =
        !walk->visitor->entry(walk->user, key, unquote(text_trim(value)), raw, walk->error);
    free(key);
    free(value);
    return 1;
}

bool ini_walk(const char *file, const char *text, const struct ini_visitor *visitor, void *user,
              struct error *error)
{
    char *copy = check_alloc(strdup(text));
    struct walk walk = {.visitor = visitor, .user = user, .error = error, .rest = copy};
    int bad_line = ini_parse_stream(next_line, &walk, visit_entry, &walk);
    free(copy);
    if (bad_line != 0) {
        return error_set(error, ERROR_INVALID,
                         "%s:%d: expected KEY = VALUE, a [heading] or a comment; a value cannot "
                         "continue on the next line",
                         file, bad_line);
    }
    return !walk.failed || error_prefix(error, "%s:%d", file, walk.line_number);
}
