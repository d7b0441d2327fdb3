#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "rig.h"
#include "stream/byte_classify.h"
#include "stream/scan.h"

/* Runs the scanner on an exact copy, so that a sanitizer sees any read past the end. Returns the
 * key as JSON, "null" without one, or what is wrong. */
static const char *scan(const char *text, size_t size, const char *field)
{
    static char json[KEY_JSON_SIZE];
    char *line = check_alloc(malloc(size + 1));
    memcpy(line, text, size);
    line[size] = '\n';
    struct key_spec path;
    struct scan_result result;
    assert_true(key_spec_parse(&path, field, NULL));
    bool valid = scan_line(line, line + size + 1, &path, &result);

    struct key key = {0};
    const char *problem = valid && result.values[0].text
                              ? scan_key(&key, result.values[0].text, result.values[0].size)
                              : result.problem;
    free(line);
    return problem ? problem : key_to_json(&key, json);
}

static void check(const char *text, const char *field, const char *expected)
{
    const char *found = scan(text, strlen(text), field);
    if (strncmp(found, expected, strlen(expected)) != 0)
        fail_msg("%s: got %s, expected %s", text, found, expected);
}

static void accepts_every_kind_of_value(void **state)
{
    (void)state;
    check("{}", "", "null");
    check(" \t{ \"a\" : [ ] , \"\" : { } } \r", "", "null");
    check("{\"a\":[0,-0,1.5,-1e9,2E+3,4e-0,true,false,null,[[]],{\"b\":{}}]}", "", "null");
    check("{\"a\":\"\\\"\\\\\\/\\b\\f\\n\\r\\t\\u0000\\uD834\\uDd1e é€𝄞\x7f\"}", "", "null");
}

static void refuses_what_is_not_one_strict_object(void **state)
{
    (void)state;
    static const char *const lines[] = {
        "",
        "[]",
        "1",
        "{",
        "{}x",
        "{}{}",
        "{,}",
        "{a:1}",
        "{\"a\"}",
        "{\"a\":}",
        "{\"a\":1,}",
        "{\"a\":[1,]}",
        "{\"a\":[1}}",
        "{\"a\":01}",
        "{\"a\":1.}",
        "{\"a\":-.5}",
        "{\"a\":+1}",
        "{\"a\":1e}",
        "{\"a\":NaN}",
        "{\"a\":truex}",
        "{\"a\":tru",
        "{\"a\":\"\t\"}",
        "{\"a\":\"\\x\"}",
        "{\"a\":\"\\u12\"}",
        "{\"a\":\"\\",
        "{\"a\":\"\xc0\xaf\"}",
        "{\"a\":\"\xed\xa0\x80\"}",
        "{\"a\":\"\xf4\x90\x80\x80\"}",
        "{\"a\":\"\xe2\x82",
        "{\"a\":\f1}",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        if (strcmp(scan(lines[i], strlen(lines[i]), ""), "null") == 0)
            fail_msg("accepted %s", lines[i]);
    assert_string_equal(scan("{\"a\":\"\0\"}", 9, ""), "control character in a string");
}

static void nesting_has_a_limit(void **state)
{
    (void)state;
    for (size_t arrays = LIMIT_JSON_DEPTH - 1; arrays <= LIMIT_JSON_DEPTH; arrays++) {
        char line[2 * LIMIT_JSON_DEPTH + 8] = "{\"\":";
        memset(line + 4, '[', arrays);
        memset(line + 4 + arrays, ']', arrays);
        line[4 + 2 * arrays] = '}';
        check(line, "", arrays < LIMIT_JSON_DEPTH ? "null" : "nested too deeply");
    }
}

static void finds_the_key_at_its_path_only(void **state)
{
    (void)state;
    check("{\"id\":1,\"x\":{\"id\":2},\"m\":{\"y\":{\"id\":3},\"id\":4},\"z\":{\"id\":5}}", "m.id",
          "4");
    check("{\"x\":{\"k\":1},\"y\":[{\"k\":2}],\"kk\":3,\"K\":4}", "k", "null");
    check("{\"m\":[{\"id\":1}]}", "m.id", "null");
    check("{\"m\":{},\"n\":{\"id\":1}}", "m.id", "null");
    check("{\"\\u006b\":7}", "k", "7");
    check("{\"k\":1,\"k\":2}", "k", "2");
    check("{\"m\":{\"id\":1},\"m\":{}}", "m.id", "null");
}

static void integer_keys_are_exact(void **state)
{
    (void)state;
    check("{\"k\":9007199254740993}", "k", "9007199254740993");
    check("{\"k\":9223372036854775807}", "k", "9223372036854775807");
    check("{\"k\":-9223372036854775808}", "k", "-9223372036854775808");
    check("{\"k\":9223372036854775808}", "k", "is neither");
    check("{\"k\":18446744073709551617}", "k", "is neither");
    check("{\"k\":1.0}", "k", "is neither");
    check("{\"k\":1e3}", "k", "is neither");
    check("{\"k\":null}", "k", "is neither");
    check("{\"k\":{\"k\":1}}", "k", "is neither");
}

static void any_other_byte_among_its_digits_spoils_an_integer(void **state)
{
    (void)state;
    for (size_t place = 1; place < 19; place++) {
        for (int byte = 0; byte < 256; byte++) {
            char text[] = "1909876543210987654";
            text[place] = (char)byte;
            struct key key;
            bool valid = key_from_text(&key, KEY_INTEGER, text, sizeof text - 1);
            assert_int_equal(valid, byte >= '0' && byte <= '9');
            if (valid)
                assert_int_equal(key.integer, strtoll(text, NULL, 10));
        }
    }
}

static void string_keys_are_read_by_value(void **state)
{
    (void)state;
    check("{\"k\":\"\\u0061\\/\\u00e9\\u20AC\\ud834\\udd1e\"}", "k", "\"a/é€𝄞\"");
    check("{\"k\":\"a\\u0000\\n\\\"\"}", "k", "\"a\\u0000\\u000a\\\"\"");
    check("{\"k\":\"\\ud834\"}", "k", "holds half");
    check("{\"k\":\"\\ud834\\u0041\"}", "k", "holds half");
    for (size_t size = LIMIT_KEY_BYTES; size <= LIMIT_KEY_BYTES + 1; size++) {
        char line[LIMIT_KEY_BYTES + 16] = "{\"k\":\"";
        memset(line + 6, 'x', size);
        memcpy(line + 6 + size, "\"}", sizeof "\"}");
        check(line, "k", size == LIMIT_KEY_BYTES ? "\"xxx" : "is longer than 1024 bytes");
    }
}

static void every_byte_is_judged_alike_at_every_place_in_a_string(void **state)
{
    (void)state;
    for (size_t place = 0; place < 80; place++) {
        for (int byte = 0; byte < 256; byte++) {
            char line[96] = "{\"\":\"";
            memset(line + 5, 'x', 84);
            memcpy(line + 89, "\"}", sizeof "\"}");
            line[5 + place] = (char)byte;
            bool plain = byte >= ' ' && byte < 0x80 && byte != '"' && byte != '\\';
            assert_int_equal(strcmp(scan(line, 91, ""), "null") == 0, plain);
        }
    }
}

static void skipping_stops_at_the_first_byte_of_another_class(void **state)
{
    (void)state;
    for (size_t place = 0; place < 24; place++) {
        for (int byte = 0; byte < 256; byte++) {
            char text[] = "012345678901234567890123\n";
            const char *newline = strchr(text, '\n');
            text[place] = (char)byte;
            bool plain = byte >= ' ' && byte < 0x80 && byte != '"' && byte != '\\';
            bool digit = byte >= '0' && byte <= '9';
            assert_ptr_equal(byte_skip_to(text, newline + 1, byte_not_plain),
                             plain ? newline : text + place);
            assert_ptr_equal(byte_skip_to(text, newline + 1, byte_not_digit),
                             digit ? newline : text + place);
        }
    }
}

static void values_of_any_length_are_read_at_any_place(void **state)
{
    (void)state;
    for (int spaces = 0; spaces <= 40; spaces++) {
        for (int size = 1; size <= 40; size++) {
            char line[256];
            snprintf(line, sizeof line, "{%*s\"n\":0.%0*d,\"s\":\"%*s\",\"k\":12}", spaces, "",
                     size, 0, size, "");
            check(line, "k", "12");
        }
    }
}

static void a_line_that_is_cut_short_anywhere_is_refused(void **state)
{
    (void)state;
    static const char line[] =
        "{\"text\":\"a string that is longer than one word, with é and \\n and \\u20ac in it\","
        "\"m\":{\"list\":[1,-2.5e3,true,null,{}],\"id\":7},\"n\":false}";
    assert_string_equal(scan(line, sizeof line - 1, "m.id"), "7");
    for (size_t size = 0; size < sizeof line - 1; size++) {
        const char *problem = scan(line, size, "m.id");
        assert_true(strcmp(problem, "7") != 0 && strcmp(problem, "null") != 0);
    }
}

static void a_key_setting_needs_field_names(void **state)
{
    (void)state;
    static const char *const texts[] = {"a.", "a..b", "a.b.c.d.e.f.g.h.i.j.k.l.m.n.o.p.q"};
    struct key_spec path;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_false(key_spec_parse(&path, texts[i], NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(accepts_every_kind_of_value),
        cmocka_unit_test(refuses_what_is_not_one_strict_object),
        cmocka_unit_test(nesting_has_a_limit),
        cmocka_unit_test(finds_the_key_at_its_path_only),
        cmocka_unit_test(integer_keys_are_exact),
        cmocka_unit_test(any_other_byte_among_its_digits_spoils_an_integer),
        cmocka_unit_test(string_keys_are_read_by_value),
        cmocka_unit_test(every_byte_is_judged_alike_at_every_place_in_a_string),
        cmocka_unit_test(skipping_stops_at_the_first_byte_of_another_class),
        cmocka_unit_test(values_of_any_length_are_read_at_any_place),
        cmocka_unit_test(a_line_that_is_cut_short_anywhere_is_refused),
        cmocka_unit_test(a_key_setting_needs_field_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
