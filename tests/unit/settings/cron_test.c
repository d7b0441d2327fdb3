#include "settings/cron.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "unit.h"

#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"
#define NEW_YORK "EST5EDT,M3.2.0,M11.1.0"

static int64_t utc(const char *text)
{
    struct tm fields = {0};
    assert_non_null(strptime(text, "%Y-%m-%d %H:%M", &fields));
    return timegm(&fields);
}

static struct cron parse(const char *zone, const char *text)
{
    struct cron cron;
    assert_int_equal(setenv("TZ", zone, 1), 0);
    assert_true(cron_check_zone(NULL));
    assert_true(cron_parse(text, &cron, NULL));
    return cron;
}

/* Each row is a zone, a schedule, a moment, and the three times that follow it, all in UTC. */
static void expect_times(const char *const rows[][6], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct cron cron = parse(rows[i][0], rows[i][1]);
        for (size_t at = 2; at < 5; at++)
            assert_int_equal(cron_next(&cron, utc(rows[i][at])), utc(rows[i][at + 1]));
    }
}

static void schedules_name_the_times_that_vixie_cron_runs(void **unused)
{
    (void)unused;
    static const char *const rows[][6] = {
        {"UTC", " */25\t* * * *\r\n", "2026-01-01 00:00", "2026-01-01 00:25", "2026-01-01 00:50",
         "2026-01-01 01:00"},
        {"UTC", "0 9 * JAN fri-sun", "2026-01-30 09:00", "2026-01-31 09:00", "2027-01-01 09:00",
         "2027-01-02 09:00"},
        {"UTC", "0 0 13 * 5", "2026-01-03 00:00", "2026-01-09 00:00", "2026-01-13 00:00",
         "2026-01-16 00:00"},
        {"UTC", "0 0 */2 * 7", "2026-01-01 00:00", "2026-01-11 00:00", "2026-01-25 00:00",
         "2026-02-01 00:00"},
        {"UTC", "0 0 29 2 *", "2090-01-01 00:00", "2092-02-29 00:00", "2096-02-29 00:00",
         "2104-02-29 00:00"},
        {BERLIN, "@Monthly", "2026-02-02 00:00", "2026-02-28 23:00", "2026-03-31 22:00",
         "2026-04-30 22:00"},
        {BERLIN, "@every 7h", "1970-01-01 01:00", "1970-01-01 07:00", "1970-01-01 14:00",
         "1970-01-01 21:00"},
    };
    expect_times(rows, sizeof rows / sizeof *rows);
}

static void a_time_of_day_runs_once_when_the_clocks_change(void **unused)
{
    (void)unused;
    static const char *const rows[][6] = {
        {BERLIN, "30 2 * * *", "2026-03-28 00:00", "2026-03-28 01:30", "2026-03-29 01:00",
         "2026-03-30 00:30"},
        {BERLIN, "30 2 * * *", "2026-10-24 00:00", "2026-10-24 00:30", "2026-10-25 00:30",
         "2026-10-26 01:30"},
        {BERLIN, "30 2 * * *", "2026-10-25 01:10", "2026-10-26 01:30", "2026-10-27 01:30",
         "2026-10-28 01:30"},
        {NEW_YORK, "30 1 * * *", "2026-03-07 00:00", "2026-03-07 06:30", "2026-03-08 06:30",
         "2026-03-09 05:30"},
        {NEW_YORK, "30 1 * * *", "2026-10-31 00:00", "2026-10-31 05:30", "2026-11-01 05:30",
         "2026-11-02 06:30"},
        {BERLIN, "30 * * * *", "2026-10-25 00:00", "2026-10-25 00:30", "2026-10-25 01:30",
         "2026-10-25 02:30"},
        {BERLIN, "30 * * * *", "2026-03-29 00:00", "2026-03-29 00:30", "2026-03-29 01:30",
         "2026-03-29 02:30"},
    };
    expect_times(rows, sizeof rows / sizeof *rows);
}

static void of_the_times_that_were_missed_the_latest_is_due(void **unused)
{
    (void)unused;
    struct cron cron = parse("UTC", "* * * 1 *");
    int64_t last_s = utc("2026-01-31 23:59");
    assert_int_equal(cron_latest(&cron, 0, utc("2026-07-01 00:00")), last_s);
    assert_int_equal(cron_latest(&cron, last_s - 1, last_s), last_s);
    assert_int_equal(cron_latest(&cron, last_s, utc("2026-07-01 00:00")), CRON_NEVER);
}

static void a_mistake_is_named(void **unused)
{
    (void)unused;
    static const char *const rows[][2] = {
        {"0 0 30,31 2 *", "never due"},   {"@reboot", "names no time"},
        {"0 0 * * * *", "not 6"},         {"60 * * * *", "the minute"},
        {"*/90 * * * *", "the minute"},   {"5/10 * * * *", "the minute"},
        {"* 5-2 * * *", "the hour"},      {"* * 0 * *", "day of the month"},
        {"* * * 1, *", "the month"},      {"* * * * */0", "day of the week"},
        {"@every 1.5s", "whole seconds"}, {"@every", "not a duration"},
    };
    struct error error;
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        assert_false(cron_parse(rows[i][0], &(struct cron){0}, &error));
        assert_non_null(strstr(error.text, rows[i][1]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(schedules_name_the_times_that_vixie_cron_runs),
        cmocka_unit_test(a_time_of_day_runs_once_when_the_clocks_change),
        cmocka_unit_test(of_the_times_that_were_missed_the_latest_is_due),
        cmocka_unit_test(a_mistake_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
