#include <string.h>

#include "http/sse.h"
#include "unit.h"

#define TEXT_BYTES 8192

/* Turns `tuple` into an event through a buffer of `capacity` bytes, as often as that takes. */
static void encode(const char *tuple, const struct key *key, size_t capacity, char *text)
{
    struct cursor_run rest = {tuple, strlen(tuple)};
    struct sse_buffer events = {.bytes = text, .capacity = capacity};
    while (rest.size > 0) {
        if (!sse_has_room(&events)) {
            events.bytes += events.size;
            events.size = 0;
        }
        size_t taken = sse_add(&events, rest, key);
        assert_in_range(taken, 1, rest.size);
        assert_in_range(events.size, 1, capacity);
        rest = (struct cursor_run){rest.bytes + taken, rest.size - taken};
        assert_int_equal(events.inside_line, rest.size > 0);
    }
    events.bytes[events.size] = '\0';
}

static void an_event_is_the_same_wherever_the_buffer_ends(void **state)
{
    (void)state;
    struct key key = {.type = KEY_STRING, .size = LIMIT_KEY_BYTES};
    memset(key.bytes, 'k', key.size);
    char tuple[1000] = "";
    for (size_t i = 0; i < sizeof tuple - 2; i++)
        tuple[i] = i % 97 < 2 ? '\r' : 'x';
    tuple[sizeof tuple - 2] = '\n';

    char whole[TEXT_BYTES];
    char pieced[TEXT_BYTES];
    encode(tuple, &key, sizeof whole, whole);
    assert_null(strchr(whole, '\r'));
    for (size_t capacity = LIMIT_KEY_BYTES + 44; capacity < LIMIT_KEY_BYTES + 1244; capacity++) {
        encode(tuple, &key, capacity, pieced);
        assert_string_equal(pieced, whole);
    }
}

static void only_a_key_that_a_header_can_bring_back_is_an_id(void **state)
{
    (void)state;
    static const struct key unfit[] = {
        {.type = KEY_NONE},       {KEY_STRING, 0, 0, ""},    {KEY_STRING, 0, 2, " a"},
        {KEY_STRING, 0, 2, "a "}, {KEY_STRING, 0, 2, "a\r"}, {KEY_STRING, 0, 3, "a\0b"},
    };
    char text[TEXT_BYTES];
    for (size_t i = 0; i < sizeof unfit / sizeof *unfit; i++) {
        encode("{}\n", &unfit[i], sizeof text, text);
        assert_string_equal(text, "data: {}\n\n");
    }
    encode("{}\n", &(struct key){.type = KEY_INTEGER, .integer = INT64_MIN}, sizeof text, text);
    assert_string_equal(text, "id: -9223372036854775808\ndata: {}\n\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_event_is_the_same_wherever_the_buffer_ends),
        cmocka_unit_test(only_a_key_that_a_header_can_bring_back_is_an_id),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
