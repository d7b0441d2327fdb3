#include "base/text.h"

#include <string.h>

#include "base/clock.h"
#include "base/limits.h"
#include "unit.h"

static void a_name_is_utf8_without_slashes_or_control_characters(void **unused)
{
    (void)unused;
    static const char *const good[] = {"a", "x y", "'; --", "\xc3\xa9", "\xf0\x9f\x90\x98"};
    static const char *const bad[] = {"",         "a/b",          "a\n",
                                      "\x7f",     "\xc2\x85",     "\xc3",
                                      "\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80"};
    for (size_t i = 0; i < sizeof good / sizeof *good; i++)
        assert_true(text_check_name("a name", good[i], NULL));
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_false(text_check_name("a name", bad[i], NULL));
}

static void a_name_has_a_limit_in_bytes(void **unused)
{
    (void)unused;
    char name[LIMIT_NAME_BYTES + 2] = {0};
    memset(name, 'x', LIMIT_NAME_BYTES);
    assert_true(text_check_name("a name", name, NULL));
    name[LIMIT_NAME_BYTES] = 'x';
    struct error error;
    assert_false(text_check_name("a name", name, &error));
    assert_non_null(strstr(error.text, "200"));
}

static void an_error_is_one_printable_line_and_can_be_prefixed(void **unused)
{
    (void)unused;
    struct error error;
    error_set(&error, ERROR_INVALID, "a\nb%s", "\xff!");
    error_prefix(&error, "line %d", 3);
    assert_string_equal(error.text, "line 3: a b?!");
}

static void times_are_written_in_utc_with_milliseconds(void **unused)
{
    (void)unused;
    char text[TIME_TEXT_SIZE];
    clock_format(INT64_C(1798215630023), text);
    assert_string_equal(text, "2026-12-25T16:20:30.023Z");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_is_utf8_without_slashes_or_control_characters),
        cmocka_unit_test(a_name_has_a_limit_in_bytes),
        cmocka_unit_test(an_error_is_one_printable_line_and_can_be_prefixed),
        cmocka_unit_test(times_are_written_in_utc_with_milliseconds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
