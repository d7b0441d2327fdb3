#include "store/pg_errors.h"

#include <string.h>

#include "base/check.h"
#include "unit.h"

#define TRY "connection to server at \"certificate file\" (::1), port 5432 failed: "

static void only_a_certain_cause_ends_the_tries_to_connect(void **state)
{
    (void)state;
    static const struct {
        const char *message;
        bool certain;
        const char *cause;
    } cases[] = {
        {TRY "FATAL:  28P01: Passwort falsch\nLOCATION:  f, auth.c:1\n", true, "Passwort falsch"},
        {TRY "FATAL:  08P01: SASL authentication failed\n", true, "SASL authentication failed"},
        {TRY "SSL error: certificate verify failed\n", true,
         "SSL error: certificate verify failed"},
        {TRY "FATAL:  28P01: wrong\n" TRY "FATAL:  28000: no encryption\n", true, "wrong"},
        {TRY "Connection refused\n\tIs the server running?\n", false, "Connection refused"},
        {TRY "FATAL:  XX000: Tenant or user not found\n", false, "Tenant or user not found"},
        {TRY "FATAL:  58030: bad certificate file\n", false, "bad certificate file"},
        {TRY "FATAL:  53300: full\n" TRY "FATAL:  28000: no encryption\n", false, "full"},
        {TRY "FATAL:  28000: no encryption\n" TRY "FATAL:  53300: full\n", false, "full"},
        {TRY "SSL SYSCALL error\n" TRY "FATAL:  28000: no encryption\n", false,
         "SSL SYSCALL error"},
        {"", false, ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        pg_error_of_connect(cases[i].message, &error);
        if (pg_error_is_certain(&error) != cases[i].certain ||
            strcmp(error.text, cases[i].cause) != 0)
            fail_msg("%s: kind %d, %s", cases[i].message, error.kind, error.text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_certain_cause_ends_the_tries_to_connect),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
