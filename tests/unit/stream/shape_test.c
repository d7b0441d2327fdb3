#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "rig.h"
#include "stream/shape.h"

#define PADDING 40 /* a line that ends close to the limit is left to the scanner */

static const char sample[] = "{\"text\":\"longer than a word or two\", \"a long name of a field\":"
                             "[10,-2.50,true,{}],\"m\":{\"k\":\"x\",\"n\":null},\"k\":false}\r\n";

static struct shape learn(const char *line, const struct key_spec *path)
{
    struct shape shape;
    struct scan_result scan;
    assert_true(scan_line(line, line + strlen(line), path, &scan));
    shape_learn(&shape, line, &scan, path->path_count);
    return shape;
}

/* Holds a match to the scanner, on an exact copy so that a sanitizer sees a read past the end. */
static bool matches(const struct shape *shape, const struct key_spec *path, const char *text,
                    size_t size, size_t padding)
{
    char *line = check_alloc(malloc(size + padding));
    memcpy(line, text, size);
    memset(line + size, '7', padding);
    struct scan_result quick;
    struct scan_result full;
    const char *newline = shape_match(shape, line, line + size + padding, &quick);
    if (newline) {
        assert_ptr_equal(newline, memchr(line, '\n', size));
        assert_true(scan_line(line, newline + 1, path, &full));
        assert_ptr_equal(quick.values[0].text, full.values[0].text);
        assert_true(!full.values[0].text || quick.values[0].size == full.values[0].size);
    }
    free(line);
    return newline != NULL;
}

static struct key_spec path_of(const char *field)
{
    struct key_spec path;
    assert_true(key_spec_parse(&path, field, NULL));
    return path;
}

static void a_value_may_be_any_other_plain_one(void **state)
{
    (void)state;
    static const struct {
        const char *value;
        bool matches;
    } cases[] = {{"0", true},       {"-0.5", true},   {"12345678901234567890", true},
                 {"\"\"", true},    {"true", true},   {"null", true},
                 {"false", true},   {"01", false},    {"-", false},
                 {"1.", false},     {".5", false},    {"1.2.3", false},
                 {"", false},       {"falsy", false}, {"truer", false},
                 {"\"\\\"", false}, {"[]", false}};
    struct key_spec path = path_of("k");
    struct shape shape = learn("{\"k\":1,\"v\":\"\\\":\",\"k\":2}\n", &path);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char line[128];
        snprintf(line, sizeof line, "{\"k\":3,\"v\":%s,\"k\":45}\n", cases[i].value);
        if (matches(&shape, &path, line, strlen(line), PADDING) != cases[i].matches)
            fail_msg("%s", line);
    }
}

static void no_change_of_one_byte_gets_past_that_the_scanner_would_refuse(void **state)
{
    (void)state;
    struct key_spec path = path_of("m.k");
    struct shape shape = learn(sample, &path);
    for (size_t place = 0; place < sizeof sample - 1; place++) {
        for (int byte = 0; byte < 256; byte++) {
            char line[sizeof sample];
            memcpy(line, sample, sizeof line);
            line[place] = (char)byte;
            bool matched = matches(&shape, &path, line, sizeof line - 1, PADDING);
            assert_true(matched || line[place] != sample[place]);
        }
    }
}

static void a_line_that_is_cut_short_is_not_read_past_its_limit(void **state)
{
    (void)state;
    struct key_spec path = path_of("");
    struct shape shape = learn(sample, &path);
    for (size_t size = 1; size < sizeof sample - 1; size++)
        for (size_t padding = 0; padding <= 2 * (size_t)PADDING; padding++)
            assert_false(matches(&shape, &path, sample, size, padding));
}

static void a_line_of_too_many_values_has_no_shape(void **state)
{
    (void)state;
    struct key_spec path = path_of("");
    for (size_t values = SHAPE_PIECES - 1; values <= SHAPE_PIECES; values++) {
        char line[2 * SHAPE_PIECES + 16] = "{\"\":[";
        for (size_t i = 0; i < 2 * values; i++)
            line[5 + i] = "1,"[i % 2];
        memcpy(line + 4 + 2 * values, "]}\n", sizeof "]}\n");
        struct shape shape = learn(line, &path);
        assert_int_equal(matches(&shape, &path, line, strlen(line), PADDING),
                         values < SHAPE_PIECES);
    }
}

/* The twentieth of forty lines in one write, all others alike. */
static void assert_refused_among_alike(const char *line, const char *message)
{
    char text[4096];
    int size = 0;
    for (int key = 1; key <= 40; key++) {
        size_t room = sizeof text - (size_t)size;
        size += key == 20 ? snprintf(text + size, room, "%s\n", line)
                          : snprintf(text + size, room, "{\"k\":%d,\"v\":\"x\"}\n", key);
    }
    struct stream_options options = rig_options();
    options.max_tuple_bytes = 32;
    struct rig rig;
    rig_open(&rig, options, NULL);
    assert_int_equal(rig_write(&rig, text), PRODUCER_FAILED);
    if (!strstr(rig.error.text, message))
        fail_msg("%s", rig.error.text);
    assert_int_equal(producer_counts(rig.producer).line, 20);
    assert_int_equal(producer_counts(rig.producer).accepted, 19);
    rig_close(&rig);
}

static void a_line_of_the_known_shape_meets_every_other_check(void **state)
{
    (void)state;
    assert_refused_among_alike("{\"k\":020,\"v\":\"x\"}", "not a JSON object");
    assert_refused_among_alike("{\"k\":19,\"v\":\"y\"}", "already held");
    assert_refused_among_alike("{\"k\":\"20\",\"v\":\"x\"}", "of another type");
    assert_refused_among_alike("{\"k\":20,\"v\":\"more than may be in one tuple\"}", "max-tuple");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_may_be_any_other_plain_one),
        cmocka_unit_test(no_change_of_one_byte_gets_past_that_the_scanner_would_refuse),
        cmocka_unit_test(a_line_that_is_cut_short_is_not_read_past_its_limit),
        cmocka_unit_test(a_line_of_too_many_values_has_no_shape),
        cmocka_unit_test(a_line_of_the_known_shape_meets_every_other_check),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
