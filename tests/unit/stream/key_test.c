#include <stdio.h>
#include <string.h>

#include "base/check.h"
#include "rig.h"
#include "stream/key_reader.h"

static struct error error;

static bool read_key(const char *setting, const char *text, struct key *key)
{
    struct key_spec spec;
    char line[2000];
    int size = snprintf(line, sizeof line, "%s\n", text);
    return key_spec_parse(&spec, setting, &error) &&
           key_of_line(&spec, line, (size_t)size - 1, line + size, key, &error);
}

static void check_text(const char *setting, const char *line, const char *expected)
{
    struct key key = {0};
    char text[LIMIT_KEY_BYTES + 1];
    if (!read_key(setting, line, &key))
        fail_msg("%s in %s: %s", setting, line, error.text);
    key_to_text(&key, text);
    assert_string_equal(text, expected);
}

static void check_refused(const char *setting, const char *line, const char *cause)
{
    struct key key = {0};
    assert_false(read_key(setting, line, &key));
    if (!strstr(error.text, cause))
        fail_msg("%s in %s: %s", setting, line, error.text);
}

static void all_spellings_of_a_number_have_one_text(void **state)
{
    (void)state;
    static const char *const rows[][5] = {
        {"0", "-0", "0.000", "-0e99999999999999999999"},
        {"1", "1.0", "10E-1", "0.001e+3"},
        {"-12.5", "-12.500", "-125e-1", "-1.25e0001"},
        {"0.05", "5e-2", "0.0500"},
        {"-9223372036854775808", "-9.223372036854775808e18"},
        {"340282366920938463463374607431768211455", "340282366920938463463374607431768211455.0"},
        {"100000000000000000000", "1e20"},
        {"1e21", "1000000000000000000000", "10e20"},
        {"0.0000000000000000000015", "1.5e-21"},
        {"1.5e-22", "0.00000000000000000000015"},
        {"1e999999999999999999", "10e999999999999999998"},
    };
    for (size_t row = 0; row < COUNT_OF(rows); row++) {
        for (const char *const *spelling = rows[row]; *spelling; spelling++) {
            char line[100];
            (void)snprintf(line, sizeof line, "{\"n\":%s}", *spelling);
            check_text(".n", line, rows[row][0]);
        }
    }
}

/* Each value rises above the one before, in any place of a list. */
static void keys_compare_by_value_exactly(void **state)
{
    (void)state;
    static const char *const values[] = {"null",
                                         "-1e400",
                                         "-10",
                                         "-9.5",
                                         "-9",
                                         "-1e-400",
                                         "0",
                                         "1e-400",
                                         "0.1",
                                         "0.10000000000000000001",
                                         "9",
                                         "10",
                                         "9007199254740992",
                                         "9007199254740993",
                                         "1e400",
                                         "\"\"",
                                         "\"\\u0000\"",
                                         "\"\\n\"",
                                         "\" \"",
                                         "\"\\\"\"",
                                         "\"#\"",
                                         "\",\"",
                                         "\"10\"",
                                         "\"9\"",
                                         "\"\\\\\"",
                                         "\"a\"",
                                         "\"a \"",
                                         "\"a]\"",
                                         "\"\\u00e9\""};
    static const char *const settings[] = {".v,.same", ".same,.v"};
    for (size_t setting = 0; setting < COUNT_OF(settings); setting++) {
        struct key keys[COUNT_OF(values)] = {0};
        for (size_t i = 0; i < COUNT_OF(values); i++) {
            char line[100];
            (void)snprintf(line, sizeof line, "{\"same\":\"\\\",\",\"v\":%s}", values[i]);
            assert_true(read_key(settings[setting], line, &keys[i]));
            assert_int_equal(key_compare(&keys[i], &keys[i]), 0);
            for (size_t lower = 0; lower < i; lower++)
                if (key_compare(&keys[lower], &keys[i]) >= 0 ||
                    key_compare(&keys[i], &keys[lower]) <= 0)
                    fail_msg("%s is not below %s", values[lower], values[i]);
        }
    }
}

static void paths_find_their_fields(void **state)
{
    (void)state;
    const char *line =
        "{\"a.b\":1.0, \"a\":{\"b\":\"\\u0061\\/\\t\", \"c,\\\"\":3}, \"\\u006e\":null}";
    check_text(".\"a.b\"", line, "1");
    check_text(".a.b", line, "a/\t");
    check_text("a.b", line, "a/\t");
    check_text(".a.\"c,\\\"\" , .\"a.b\",.a.b", line, "[3,1,\"a/\\u0009\"]");
    check_text(".n,.n.x,.none,.a.b.x,.\"a.b\"", line, "[null,null,null,null,1]");
    check_text(".a.b,.a.c", "{\"a\":{\"b\":1,\"c\":2},\"a\":{\"c\":3}}", "[null,3]");
    check_text("a,b", "{\"a,b\":7}", "7");
    /* The first test vector of FIPS 180. */
    check_text(".", "abc", "ba7816bf8f01cfea414140de5dae2223");
}

static void a_line_without_a_key_is_refused_with_the_field(void **state)
{
    (void)state;
    check_refused(".a,.b", "{\"a\":null}", "all fields of the key are missing or null");
    check_refused(".a", "{\"a\":null}", "\".a\" has no value");
    check_refused(".a,.b.\"c.d\"", "{\"b\":{\"c.d\":true}}", "\".b.\"c.d\"\" is neither a number");
    check_refused(".a,.b", "{\"a\":[1]}", "is neither a number nor a string: [...");
    check_refused("a", "{\"a\":1.5}", "start the key setting with a dot");
    check_refused(".a", "{\"a\":1e1000000000000000000}", "too many digits");
    check_refused(".a", "{\"a\":10e999999999999999999}", "too many digits");

    char line[2 * LIMIT_KEY_BYTES];
    struct key key = {0};
    (void)snprintf(line, sizeof line, "{\"a\":1,\"b\":\"%0*d\"}", LIMIT_KEY_BYTES - 6, 0);
    assert_true(read_key(".a,.b", line, &key));
    assert_int_equal(key.size, LIMIT_KEY_BYTES);
    check_refused(".none,.b", line, "too long");
    (void)snprintf(line, sizeof line, "{\"a\":1%0*d}", LIMIT_KEY_BYTES, 1);
    check_refused(".a", line, "too many digits");
}

static void a_bad_setting_is_refused_with_its_cause(void **state)
{
    (void)state;
    check_refused(".a,b", "", "does not start with a dot");
    check_refused(".a,", "", "does not start with a dot");
    check_refused(".,.a", "", "empty field name");
    check_refused(".a..b", "", "empty field name");
    check_refused(".a[0]", "", "more than field names");
    check_refused(".\"a", "", "closing quote");
    check_refused(".\"a\\", "", "bad escape");
    check_refused(".\"\\ud800\"", "", "surrogate");
    check_refused(".a,.b,.c,.d,.e,.f,.g,.h,.i,.j,.k,.l,.m,.n,.o,.p,.q", "", "more than 16");
}

static void open_with_key(struct rig *rig, const char *key, enum stream_key_order order)
{
    struct stream_options options = rig_options();
    (void)snprintf(options.key, sizeof options.key, "%s", key);
    options.key_order = order;
    rig_open(rig, options, NULL);
}

static void only_unique_keys_may_lack_a_field(void **state)
{
    (void)state;
    struct rig rig;
    open_with_key(&rig, ".a,.b", STREAM_KEY_RISING);
    assert_int_equal(rig_write(&rig, "{\"a\":1,\"b\":9}\n{\"a\":1,\"b\":10}\n{\"a\":2}\n"),
                     PRODUCER_FAILED);
    assert_non_null(
        strstr(rig.error.text, "line 3: key \".b\" is missing; only key-order = unique"));
    assert_non_null(strstr(rig.error.text, "the last key is [1,10]"));
    rig_close(&rig);
}

/* The keys grow to the limit while a small buffer turns over, and most lines take the short cut. */
static void copied_keys_of_any_size_are_found_again(void **state)
{
    (void)state;
    for (int order = STREAM_KEY_RISING; order <= STREAM_KEY_UNIQUE; order++) {
        struct rig rig;
        open_with_key(&rig, ".n,.s", (enum stream_key_order)order);
        struct stream_options options = *stream_options(rig.stream);
        options.buffer_bytes = STREAM_BUFFER_MIN_BYTES;
        assert_true(stream_configure(rig.stream, &options, NULL));
        for (int i = 1; i <= LIMIT_KEY_BYTES - 10; i++) {
            char text[3 * LIMIT_KEY_BYTES];
            int size = snprintf(text, sizeof text, "{\"s\":\"%0*d\",\"n\":%d.50}\n", i - 1, 0, i);
            (void)snprintf(text + size, sizeof text - (size_t)size,
                           "{\"s\":\"%0*d\",\"n\":%d.50}\n", i - 1, 0, i);
            assert_int_equal(rig_write(&rig, text), PRODUCER_OK);
            struct stream_stats stats = stream_stats(rig.stream);
            assert_int_equal(stats.accepted, i);
            assert_int_equal(stats.duplicates, i);
            assert_in_range(stats.memory_bytes, 1, STREAM_BUFFER_MIN_BYTES);
            char json[KEY_JSON_SIZE];
            (void)snprintf(text, sizeof text, "[%d.5,\"%0*d\"]", i, i - 1, 0);
            assert_string_equal(key_to_json(&stats.newest_key, json), text);
        }
        rig_close(&rig);
    }
}

static void lines_of_one_shape_each_get_their_own_digest(void **state)
{
    (void)state;
    struct rig rig;
    open_with_key(&rig, ".", STREAM_KEY_RISING);
    char text[1000] = "";
    for (int i = 0; i < 60; i++)
        (void)snprintf(text + strlen(text), sizeof text - strlen(text), "{\"k\":%d}\n", i % 30);
    assert_int_equal(rig_write(&rig, text), PRODUCER_OK);
    assert_int_equal(stream_stats(rig.stream).accepted, 30);
    assert_int_equal(stream_stats(rig.stream).duplicates, 30);
    rig_close(&rig);
}

static void a_line_that_cannot_fit_with_its_key_is_refused(void **state)
{
    (void)state;
    struct rig rig;
    open_with_key(&rig, ".k", STREAM_KEY_UNIQUE);
    struct stream_options options = *stream_options(rig.stream);
    options.buffer_bytes = options.max_tuple_bytes = STREAM_BUFFER_MIN_BYTES;
    assert_true(stream_configure(rig.stream, &options, NULL));
    enum producer_result result = PRODUCER_OK;
    for (int size = 1500; result == PRODUCER_OK; size++) {
        char text[2 * STREAM_BUFFER_MIN_BYTES];
        (void)snprintf(text, sizeof text, "{\"k\":\"%0*d\"%*s}\n", LIMIT_KEY_BYTES, size, size, "");
        result = rig_write(&rig, text);
        assert_in_range(stream_stats(rig.stream).memory_bytes, 1, STREAM_BUFFER_MIN_BYTES);
    }
    assert_int_equal(result, PRODUCER_FAILED);
    assert_non_null(strstr(rig.error.text, "buffer and memory can hold"));
    rig_close(&rig);
}

static void a_successor_starts_after_a_mark_of_any_kind(void **state)
{
    (void)state;
    static const char *const settings[] = {".k", ".k,.k", "."};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        struct rig old;
        struct rig next;
        open_with_key(&old, settings[i], STREAM_KEY_RISING);
        open_with_key(&next, settings[i], STREAM_KEY_RISING);
        stream_lead(old.stream, NULL, old.now_ms);
        struct cursor *out = rig_cursor(&old, CURSOR_OUT, CURSOR_FROM_DEFAULT);
        rig_send(&old, 1, 9);
        rig_expect(&old, out, 1, 9);
        stream_step_down(old.stream, old.now_ms);
        char mark[LIMIT_MARK_BYTES + 1];
        assert_true(stream_mark(old.stream, VERDICT_OPEN, mark));
        cursor_close(out, old.now_ms);

        out = rig_cursor(&next, CURSOR_OUT, CURSOR_FROM_DEFAULT);
        stream_lead(next.stream, mark, next.now_ms);
        rig_send(&next, 1, 12);
        rig_expect(&next, out, 10, 12);
        cursor_close(out, next.now_ms);
        rig_close(&old);
        rig_close(&next);
    }
}

/* The mark is read as a number before the first string shows that the field holds both. */
static void a_mark_is_found_in_a_field_that_mixes_numbers_and_strings(void **state)
{
    (void)state;
    struct rig rig;
    open_with_key(&rig, ".k", STREAM_KEY_UNIQUE);
    struct cursor *out = rig_cursor(&rig, CURSOR_OUT, CURSOR_FROM_DEFAULT);
    rig_send(&rig, 1, 3);
    stream_lead(rig.stream, "s:35", rig.now_ms);
    assert_int_equal(rig_write(&rig, "{\"k\":\"x\"}\n"), PRODUCER_OK);
    rig_send(&rig, 4, 8);
    rig_expect(&rig, out, 6, 8);
    cursor_close(out, rig.now_ms);
    rig_close(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_spellings_of_a_number_have_one_text),
        cmocka_unit_test(keys_compare_by_value_exactly),
        cmocka_unit_test(paths_find_their_fields),
        cmocka_unit_test(a_line_without_a_key_is_refused_with_the_field),
        cmocka_unit_test(a_bad_setting_is_refused_with_its_cause),
        cmocka_unit_test(only_unique_keys_may_lack_a_field),
        cmocka_unit_test(copied_keys_of_any_size_are_found_again),
        cmocka_unit_test(lines_of_one_shape_each_get_their_own_digest),
        cmocka_unit_test(a_line_that_cannot_fit_with_its_key_is_refused),
        cmocka_unit_test(a_successor_starts_after_a_mark_of_any_kind),
        cmocka_unit_test(a_mark_is_found_in_a_field_that_mixes_numbers_and_strings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
