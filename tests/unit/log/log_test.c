#include "unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cjson/cJSON.h>

#include "base/limits.h"
#include "log/log.h"

static int real_stderr = -1;

static void redirect(int fd, enum log_format format, enum log_level level)
{
    real_stderr = dup(STDERR_FILENO);
    dup2(fd, STDERR_FILENO);
    close(fd);
    log_configure(format, level);
}

static void capture(enum log_format format, enum log_level level)
{
    redirect(memfd_create("log", 0), format, level);
}

static void restore(void)
{
    dup2(real_stderr, STDERR_FILENO);
    close(real_stderr);
}

static const char *captured(void)
{
    static char text[8192];
    log_flush();
    memset(text, 0, sizeof text);
    ssize_t size = pread(STDERR_FILENO, text, sizeof text - 1, 0);
    restore();
    assert_true(size >= 0);
    return text;
}

static void a_value_cannot_forge_a_field_or_a_line(void **state)
{
    (void)state;
    capture(LOG_FORMAT_TEXT, LOG_LEVEL_INFO);
    log_warn("cut off", LOG_TEXT("group", "a\" b=c\n\x1b\xff"), LOG_TEXT("absent", NULL),
             LOG_TEXT("id", "x"), LOG_NUMBER("n", -7));
    assert_string_equal(strchr(captured(), ' '),
                        " warn  cut off group=\"a\\\" b=c  ?\" id=x n=-7\n");
}

static void json_lines_are_valid_and_keep_large_numbers(void **state)
{
    (void)state;
    capture(LOG_FORMAT_JSON, LOG_LEVEL_INFO);
    log_info("hello", LOG_TEXT("name", "\"é\\\xff"), LOG_NUMBER("session", 9007199254740991));
    const char *line = captured();
    cJSON *json = cJSON_ParseWithOpts(line, NULL, true);
    assert_non_null(json);
    assert_string_equal(cJSON_GetObjectItem(json, "name")->valuestring, "\"é\\?");
    assert_non_null(strstr(line, "\"session\":9007199254740991}"));
    cJSON_Delete(json);
}

static void lines_below_the_level_are_left_out(void **state)
{
    (void)state;
    capture(LOG_FORMAT_TEXT, LOG_LEVEL_WARN);
    log_info("quiet");
    log_error("loud");
    assert_string_equal(strchr(captured(), ' '), " error loud\n");
}

static void a_closed_pipe_does_not_end_the_process(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    close(ends[0]);
    redirect(ends[1], LOG_FORMAT_TEXT, LOG_LEVEL_INFO);
    log_info("lost");
    log_flush();
    restore();
    capture(LOG_FORMAT_TEXT, LOG_LEVEL_INFO);
    log_info("alive");
    assert_string_equal(strchr(captured(), ' '), " info  alive\n");
}

static void a_blocked_stderr_drops_lines_and_says_how_many(void **state)
{
    (void)state;
    enum {
        LINES = LIMIT_LOG_QUEUE_BYTES / 1000 + 2000
    };
    char filler[1000] = {0};
    memset(filler, 'x', sizeof filler - 1);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    redirect(ends[1], LOG_FORMAT_TEXT, LOG_LEVEL_INFO);
    alarm(60);
    for (int i = 0; i < LINES; i++)
        log_info("fill", LOG_TEXT("filler", filler));

    FILE *reader = fdopen(ends[0], "r");
    char line[2048];
    long seen = 0;
    for (; seen < 1000 && fgets(line, sizeof line, reader) != NULL;)
        seen++;
    log_info("last");
    long dropped = 0;
    while (fgets(line, sizeof line, reader) != NULL && strstr(line, " last") == NULL) {
        const char *count = strstr(line, "lines=");
        dropped += count == NULL ? 0 : strtol(count + strlen("lines="), NULL, 10);
        seen += count == NULL;
    }
    alarm(0);
    restore();
    (void)fclose(reader);
    assert_true(dropped > 0);
    assert_int_equal(seen + dropped, LINES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_cannot_forge_a_field_or_a_line),
        cmocka_unit_test(json_lines_are_valid_and_keep_large_numbers),
        cmocka_unit_test(lines_below_the_level_are_left_out),
        cmocka_unit_test(a_closed_pipe_does_not_end_the_process),
        cmocka_unit_test(a_blocked_stderr_drops_lines_and_says_how_many),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
