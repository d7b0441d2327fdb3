#include "log/log.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cjson/cJSON.h>

#include "base/check.h"
#include "base/clock.h"
#include "base/text.h"
#include "log/writer.h"

#define FIELD_BYTES 1024

const char *const log_level_names[] = {"debug", "info", "warn", "error", NULL};
const char *const log_format_names[] = {"text", "json", NULL};

static enum log_format chosen_format = LOG_FORMAT_TEXT;
static enum log_level lowest_level = LOG_LEVEL_INFO;
static _Atomic int64_t dropped_lines;

void log_configure(enum log_format format, enum log_level level)
{
    chosen_format = format;
    lowest_level = level;
}

static void put_text(FILE *line, const char *text)
{
    char clean[FIELD_BYTES + 1];
    (void)snprintf(clean, sizeof clean, "%s", text);
    text_make_printable(clean);
    if (chosen_format == LOG_FORMAT_TEXT && clean[0] != '\0' && strpbrk(clean, " \"=\\") == NULL) {
        (void)fputs(clean, line);
        return;
    }
    cJSON string = {.type = cJSON_String, .valuestring = clean};
    char *quoted = check_alloc(cJSON_PrintUnformatted(&string));
    (void)fputs(quoted, line);
    free(quoted);
}

static bool queue_line(enum log_level level, const char *message, const struct log_field *fields)
{
    bool json = chosen_format == LOG_FORMAT_JSON;
    char *bytes = NULL;
    size_t size = 0;
    FILE *line = check_alloc(open_memstream(&bytes, &size));
    char now[TIME_TEXT_SIZE];
    clock_format(clock_wall_ms(), now);
    if (json) {
        (void)fprintf(line, "{\"ts\":\"%s\",\"level\":\"%s\",\"msg\":", now,
                      log_level_names[level]);
        put_text(line, message);
    } else {
        (void)fprintf(line, "%s %-5s %s", now, log_level_names[level], message);
    }
    for (const struct log_field *field = fields; field->name != NULL; field++) {
        if (!field->is_number && field->text == NULL)
            continue;
        (void)fprintf(line, json ? ",\"%s\":" : " %s=", field->name);
        if (field->is_number)
            (void)fprintf(line, "%" PRId64, field->number);
        else
            put_text(line, field->text);
    }
    (void)fputs(json ? "}\n" : "\n", line);
    CHECK(fclose(line) == 0);
    bool queued = writer_add(bytes, size);
    free(bytes);
    return queued;
}

static bool report_dropped_lines(void)
{
    int64_t count = atomic_exchange(&dropped_lines, 0);
    const struct log_field fields[] = {LOG_NUMBER("lines", count), LOG_TEXT(NULL, NULL)};
    if (count == 0 || queue_line(LOG_LEVEL_WARN, "log lines dropped: stderr was blocked", fields))
        return true;
    dropped_lines += count;
    return false;
}

void log_write(enum log_level level, const char *message, const struct log_field *fields)
{
    if (level >= lowest_level && !(report_dropped_lines() && queue_line(level, message, fields)))
        dropped_lines++;
}

void log_plain(const char *prefix, const char *text)
{
    char line[2 * FIELD_BYTES];
    (void)snprintf(line, sizeof line, "%s: %.*s\n", prefix, FIELD_BYTES, text);
    if (!writer_add(line, strlen(line)))
        dropped_lines++;
}

void log_flush(void)
{
    if (writer_flush() && report_dropped_lines())
        (void)writer_flush();
}
