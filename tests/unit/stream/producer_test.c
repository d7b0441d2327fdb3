#include <string.h>

#include "rig.h"

static void assert_log(struct rig *rig, const char *expected)
{
    struct cursor *cursor = rig_cursor(rig, CURSOR_WHEN_NOT_LEADER, CURSOR_FROM_OLDEST);
    assert_string_equal(rig_read(rig, cursor), expected);
    cursor_close(cursor, rig->now_ms);
}

static void assert_refused(struct stream_options options, const char *text, enum error_kind kind,
                           const char *message)
{
    struct rig rig;
    rig_open(&rig, options, NULL);
    assert_int_equal(rig_write(&rig, "{\"k\":3}\n\n{\"k\":5}\n"), PRODUCER_OK);
    assert_int_equal(rig_write(&rig, text), PRODUCER_FAILED);
    assert_int_equal(rig.error.kind, kind);
    assert_string_equal(rig.error.text, message);
    assert_int_equal(producer_counts(rig.producer).line, 4);
    assert_log(&rig, "{\"k\":3}\n{\"k\":5}\n");
    rig_close(&rig);
}

static void framing_makes_no_difference_wherever_the_input_is_cut(void **state)
{
    (void)state;
    static const char input[] = "\xef\xbb\xbf{\"k\":1}\r\n\r\n \t\n {\"k\": 2} \n{\"k\":3}\r";
    for (size_t cut = 0; cut < sizeof input; cut++) {
        struct rig rig;
        size_t taken = 0;
        rig_open(&rig, rig_options(), NULL);
        assert_int_equal(producer_write(rig.producer, input, cut, &taken, 0, NULL), PRODUCER_OK);
        assert_int_equal(rig_write(&rig, input + cut), PRODUCER_OK);
        assert_log(&rig, "{\"k\":1}\n {\"k\": 2} \n");
        assert_int_equal(producer_finish(rig.producer, 0, NULL), PRODUCER_OK);
        assert_log(&rig, "{\"k\":1}\n {\"k\": 2} \n{\"k\":3}\n");
        rig_close(&rig);
    }
}

static void duplicates_and_bad_lines_are_no_sign_of_life(void **state)
{
    (void)state;
    struct rig rig;
    rig_open(&rig, rig_options(), NULL);
    rig_pass(&rig, 5);
    rig_send(&rig, 1, 2);
    int64_t fed_ms = rig.now_ms;
    rig_pass(&rig, 5);
    assert_int_equal(rig_write(&rig, "{\"k\":2}\n\nnonsense\n"), PRODUCER_FAILED);
    assert_int_equal(rig.input_ms, fed_ms);
    rig_close(&rig);
}

static void text_is_any_line(void **state)
{
    (void)state;
    struct stream_options options = rig_options();
    options.format = STREAM_FORMAT_TEXT;
    assert_false(stream_options_check(&options, NULL));
    options.key[0] = '\0';
    struct rig rig;
    rig_open(&rig, options, NULL);
    assert_int_equal(rig_write(&rig, "a\r\n\n \n\xff{\na\n"), PRODUCER_OK);
    assert_log(&rig, "a\n \n\xff{\na\n");
    rig_close(&rig);
}

static void a_file_in_another_layout_is_told_what_to_change(void **state)
{
    (void)state;
    assert_refused(rig_options(), "[{\"k\":6}]\n", ERROR_INVALID,
                   "line 4: not a JSON object: expected '{', at byte 1; "
                   "give one object per line, not an array");
    assert_refused(rig_options(), "\xef\xbb\xbf{\"k\":6}\n", ERROR_INVALID,
                   "line 4: not a JSON object: expected '{', at byte 1; "
                   "a byte order mark may stand only at the start of the input");
    assert_refused(rig_options(), "{\"k\":6}\r{\"k\":7}\r\n", ERROR_INVALID,
                   "line 4: not a JSON object: text after the object, at byte 9; "
                   "end lines with LF or CRLF, not with CR alone");
}

static void a_bad_line_is_named_and_those_before_it_stand(void **state)
{
    (void)state;
    struct stream_options options = rig_options();
    assert_refused(options, "{\"k\":6,}\n{\"k\":7}\n", ERROR_INVALID,
                   "line 4: not a JSON object: expected a field name in double quotes, at byte 8");
    assert_refused(options, "{}\n", ERROR_INVALID,
                   "line 4: key \"k\" is missing; the last key is 5");
    assert_refused(options, "{\"k\":4}\n", ERROR_CONFLICT,
                   "line 4: key 4 does not rise, and is not held; the last key is 5");
    assert_refused(
        options, "{\"k\":3,\"x\":0}\n", ERROR_CONFLICT,
        "line 4: key 3 is already held, with another line (see on-conflict); the last key is 5");
    assert_refused(options, "{\"k\":\"6\"}\n", ERROR_CONFLICT,
                   "line 4: key \"6\" is of another type than those before (to mix numbers and "
                   "strings, start the key setting with a dot and set key-order = unique); the "
                   "last key is 5");
    options.max_tuple_bytes = 7;
    assert_refused(options, "{\"k\":10}\n", ERROR_LIMIT,
                   "line 4: longer than 7 bytes, the most that max-tuple allows");
    assert_refused(options, "{\"k\":6,\"never ends", ERROR_LIMIT,
                   "line 4: longer than 7 bytes, the most that max-tuple allows");
}

static void skip_counts_bad_lines_and_goes_on(void **state)
{
    (void)state;
    struct stream_options options = rig_options();
    options.on_bad_tuple = STREAM_BAD_SKIP;
    options.max_tuple_bytes = 10;
    struct rig rig;
    rig_open(&rig, options, NULL);
    assert_int_equal(rig_write(&rig, "{\"k\":2}\nbad\n{\"k\":1}\n{\"k\":3,\"long\":\"....."),
                     PRODUCER_OK);
    assert_int_equal(rig_write(&rig, "{\"k\":4}\n{\"k\":5}\n{\"k\":5}\n"), PRODUCER_OK);
    struct producer_counts counts = producer_counts(rig.producer);
    assert_int_equal(counts.skipped, 3);
    assert_int_equal(counts.duplicates, 1);
    assert_int_equal(counts.line, 7);
    assert_log(&rig, "{\"k\":2}\n{\"k\":5}\n");
    rig_close(&rig);
}

static void string_keys_are_the_same_whatever_their_escapes(void **state)
{
    (void)state;
    struct stream_options options = rig_options();
    for (int unique = 0; unique <= 1; unique++) {
        options.key_order = unique ? STREAM_KEY_UNIQUE : STREAM_KEY_RISING;
        struct rig rig;
        rig_open(&rig, options, NULL);
        assert_int_equal(rig_write(&rig, "{\"k\":\"a\"}\n{\"k\":\"\\u0062\"}\n"), PRODUCER_OK);
        assert_int_equal(rig_write(&rig, "{\"k\":\"b\"}\n"), PRODUCER_FAILED);
        assert_non_null(strstr(rig.error.text, "key \"b\" is already held"));
        rig_close(&rig);
    }
}

static void a_line_that_the_buffer_cannot_hold_is_refused(void **state)
{
    (void)state;
    struct stream_options options = rig_options();
    options.buffer_bytes = STREAM_BUFFER_MIN_BYTES;
    char line[STREAM_BUFFER_MIN_BYTES] = "";
    memset(line, 'x', sizeof line - 1);
    assert_refused(options, line, ERROR_LIMIT,
                   "line 4: longer than 3808 bytes, the most that buffer and memory can hold");
}

static void the_key_cannot_change_under_tuples(void **state)
{
    (void)state;
    struct rig rig;
    struct stream_options other = rig_options();
    other.key_order = STREAM_KEY_UNIQUE;
    rig_open(&rig, other, NULL);
    struct stream_options options = rig_options();
    assert_true(stream_configure(rig.stream, &options, NULL));
    rig_send(&rig, 1, 1);
    assert_false(stream_configure(rig.stream, &other, &rig.error));
    assert_int_equal(rig.error.kind, ERROR_CONFLICT);
    rig_close(&rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(framing_makes_no_difference_wherever_the_input_is_cut),
        cmocka_unit_test(duplicates_and_bad_lines_are_no_sign_of_life),
        cmocka_unit_test(text_is_any_line),
        cmocka_unit_test(a_file_in_another_layout_is_told_what_to_change),
        cmocka_unit_test(a_bad_line_is_named_and_those_before_it_stand),
        cmocka_unit_test(skip_counts_bad_lines_and_goes_on),
        cmocka_unit_test(string_keys_are_the_same_whatever_their_escapes),
        cmocka_unit_test(a_line_that_the_buffer_cannot_hold_is_refused),
        cmocka_unit_test(the_key_cannot_change_under_tuples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
