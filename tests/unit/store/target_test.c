#include "store/target.h"

#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "store/sql.h"
#include "store/uri.h"
#include "unit.h"

static struct target *accepted(const char *db)
{
    struct error error;
    struct target *target = target_new(&(struct store_config){.db = db}, &error);
    if (target == NULL)
        fail_msg("%s: %s", db, error.text);
    return target;
}

static void uris_work_as_providers_hand_them_out(void **state)
{
    (void)state;
    static const struct {
        const char *db;
        const char *host;
        const char *port;
        const char *password;
        bool pooled;
    } cases[] = {
        {"postgres://u:pw@db.invalid/app", "db.invalid", "5432", "pw", false},
        {"postgresql://u.ref:pw@pooler.invalid:6543/postgres?pgbouncer=true&connection_limit=1",
         "pooler.invalid", "6543", "pw", true},
        {"postgres://u:pw@h/app?supa=base-pooler.x&sslmode=require&schema=public", "h", "5432",
         "pw", false},
        {"postgresql://u:pw@h/app?sslmode=require&channel_binding=require", "h", "5432", "pw",
         false},
        {"postgresql://u:pw@h/app?sslnegotiation=postgres&&ssl=true&", "h", "5432", "pw", false},
        {"postgresql://u:p%40s%2F%25@[::1]:5433/app?", "::1", "5433", "p@s/%", false},
        {"postgresql://u:p?w:#@h/app", "h", "5432", "p?w:#", false},
        {"postgresql://h/app?user=me@server&password=pw", "h", "5432", "pw", false},
        {"postgresql://u:pw@/app?host=/cloudsql/p:r:i", "/cloudsql/p:r:i", "5432", "pw", false},
        {"\xEF\xBB\xBF  PostgreSQL://u:pw@h/app\r\n", "h", "5432", "pw", false},
        {"host=h port=6432 password='a b://c' sslmode=require", "h", "6432", "a b://c", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct target *target = accepted(cases[i].db);
        assert_int_equal(target->host_count, 1);
        assert_string_equal(target->hosts[0].name, cases[i].host);
        assert_string_equal(target->hosts[0].port, cases[i].port);
        assert_string_equal(uri_value(target->given, "password"), cases[i].password);
        assert_int_equal(target->pooled, cases[i].pooled);
        target_free(target);
    }
}

static void uris_of_other_drivers_mean_what_they_mean_there(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"postgres://h/app?ssl=false", "sslmode", "disable"},
        {"pg://h/app?ssl=0", "sslmode", "disable"},
        {"postgres://h/app?ssl=1", "sslmode", "require"},
        {"postgres://h/app?sslmode=verify-full&ssl=true", "sslmode", "verify-full"},
        {"postgres://h/app?sslmode=require&ssl=false", "sslmode", "require"},
        {"postgres://h/app?sslaccept=strict", "sslrootcert", "system"},
        {"postgres://me@server:p@ss@h/app", "user", "me@server"},
        {"postgres://me@server:p@ss@h/app", "password", "p@ss"},
        {"postgres://h/app?options=-c search_path=x", "options", "-c search_path=x"},
        {"postgres://h/app?password=a+b", "password", "a+b"},
        {"jdbc:postgresql://h/app?password=a+b%2B==", "password", "a b+=="},
        {"jdbc:postgresql://h/app?ssl=true", "sslmode", "verify-full"},
        {"jdbc:postgresql://h/app?ssl", "sslmode", "verify-full"},
        {"jdbc:postgresql://h/app?sslmode=require&ssl=true", "sslmode", "require"},
        {"jdbc:postgresql://h/app?sslfactory=org.postgresql.ssl.NonValidatingFactory&ssl=true",
         "sslmode", "require"},
        {"jdbc:postgresql://h/app?channelBinding=require", "channel_binding", "require"},
        {"jdbc:postgresql://a,b/app?targetServerType=primary&currentSchema=s&ApplicationName=x",
         "application_name", "x"},
        {"pgx5://h/app?pool_max_conns=9&x-migrations-table=m&TimeZone=UTC", "dbname", "app"},
        {"postgresql+psycopg2://u:pw@h/app", "host", "h"},
        {"postgresql+asyncpg://h/app?ssl=verify-ca&prepared_statement_cache_size=0", "sslmode",
         "verify-ca"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct target *target = accepted(cases[i][0]);
        const char *value = uri_value(target->given, cases[i][1]);
        if (value == NULL || strcmp(value, cases[i][2]) != 0)
            fail_msg("%s: %s is %s", cases[i][0], cases[i][1], value != NULL ? value : "unset");
        target_free(target);
    }
}

static void a_bad_uri_names_the_cause_and_never_the_password(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"jdbc:postgresql://h/app?password=hunter&sslfactory=my.Own", "sslfactory"},
        {"jdbc:postgresql://h/app?socketFactory=x&password=hunter", "\"socketFactory\""},
        {"jdbc:postgresql://h/app?password=hunter&targetServerType=secondary", "read-write"},
        {"postgresql://u:hunter@h/app?ssl=maybe", "one of"},
        {"mysql://u:hunter@h/app", "must start with"},
        {"psql 'postgresql://u:hunter@h/app'", "quotes"},
        {"DATABASE_URL=postgresql://u:hunter@h/app", "variable name"},
        {"postgresql://u:hunter%zz@h/app", "bad % escape"},
        {"postgresql://u:hunter%00@h/app", "bad % escape"},
        {"postgresql://u:x@y/hunter@h/app", "%2F"},
        {"postgresql://u:12/hunter@h/app", "%2F"},
        {"postgresql://u:12/x?hunter=y@h/app", "unknown parameter"},
        {"postgresql://u:x@hunter?y@h/app", "no \"=\""},
        {"postgresql://h?password=hunter@x", "stray"},
        {"postgresql://h/app?password=x&hunter=y", "unknown parameter"},
        {"postgresql://u:hunter@[::1/app", "unclosed"},
        {"postgresql://u:hunter/app", "port"},
        {"postgresql://u:hunter@h:70000/app", "port"},
        {"postgresql://u:hunter@h/app?sslmod=require", "\"sslmod\""},
        {"postgresql://u:hunter@h/app?sslmode=required", "verify-full"},
        {"postgresql://u:hunter@h/app?sslmode=disable&sslrootcert=system", "verify-full"},
        {"postgresql://u:hunter@h/app?target_session_attrs=standby", "read-write"},
        {"postgresql://u:hunter@h/app?connect_timeout=5s", "seconds"},
        {"u:hunter@h/app", "expected postgresql://"},
        {"host=h password=x hunter", "quotes"},
        {"Server=h;Pwd=hunter", "keyword=value"},
        {"hots=h", "hots"},
        {"host=a,b,c port=1,2", "differ in length"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error = {0};
        if (target_new(&(struct store_config){.db = cases[i][0]}, &error) != NULL ||
            strstr(error.text, cases[i][1]) == NULL || strstr(error.text, "hunter") != NULL)
            fail_msg("%s: %s", cases[i][0], error.text);
        assert_int_equal(error.kind, ERROR_INVALID);
    }
}

static void several_hosts_come_from_the_uri_or_the_environment(void **state)
{
    (void)state;
    setenv("PGHOST", "a,b", 1);
    setenv("PGPORT", "1,", 1);
    const char *const settings[] = {NULL, "", "postgresql://a:1,b/app"};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        struct target *target = accepted(settings[i]);
        assert_int_equal(target->host_count, 2);
        assert_string_equal(target->hosts[0].port, "1");
        assert_string_equal(target->hosts[1].name, "b");
        assert_string_equal(target->hosts[1].port, "5432");
        target_free(target);
    }
    unsetenv("PGHOST");
    unsetenv("PGPORT");
}

static void system_certificates_mean_full_verification(void **state)
{
    (void)state;
    struct target *target = accepted("postgresql://h/app?sslmode=require&sslrootcert=system");
    assert_string_equal(target->sslmode, "verify-full");
    target_free(target);
}

static void names_and_requests_stay_text_in_sql(void **state)
{
    (void)state;
    char *sql = sql_call("My \"S\"", "f", "{\"a\":\"it's \\\\\"}", NULL, 5);
    assert_non_null(strstr(sql, "\"My \"\"S\"\"\".\"f\"(E'{\"a\":\"it''s \\\\\\\\\"}'::jsonb)"));
    free(sql);
}

static void every_quote_of_a_long_text_is_doubled(void **state)
{
    (void)state;
    struct sql text;
    struct sql wanted;
    struct sql sql;
    sql_begin(&text);
    sql_begin(&wanted);
    sql_begin(&sql);
    sql_add(&wanted, "E'");
    for (int i = 0; i < 3000; i++) {
        int spaces = i % 500 == 0 ? 3000 : i % 3;
        sql_add(&text, "%*s'\\", spaces, "");
        sql_add(&wanted, "%*s''\\\\", spaces, "");
    }
    sql_add(&wanted, "'");
    sql_add_literal(&sql, sql_end(&text));
    assert_string_equal(sql_end(&sql), sql_end(&wanted));
    free(text.text);
    free(wanted.text);
    free(sql.text);
}

static void reserved_and_overlong_schema_names_are_refused(void **state)
{
    (void)state;
    char name[LIMIT_SCHEMA_BYTES + 2] = {0};
    memset(name, '"', LIMIT_SCHEMA_BYTES);
    assert_true(target_check_schema(name, NULL));
    assert_int_equal(strlen(sql_identifier(name).text), 2 * LIMIT_SCHEMA_BYTES + 2);
    name[LIMIT_SCHEMA_BYTES] = 'x';
    const char *const refused[] = {name, "", "pg_temp", "$user", "a\nb"};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_false(target_check_schema(refused[i], NULL));
}

int main(void)
{
    clearenv();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(uris_work_as_providers_hand_them_out),
        cmocka_unit_test(uris_of_other_drivers_mean_what_they_mean_there),
        cmocka_unit_test(a_bad_uri_names_the_cause_and_never_the_password),
        cmocka_unit_test(several_hosts_come_from_the_uri_or_the_environment),
        cmocka_unit_test(system_certificates_mean_full_verification),
        cmocka_unit_test(names_and_requests_stay_text_in_sql),
        cmocka_unit_test(every_quote_of_a_long_text_is_doubled),
        cmocka_unit_test(reserved_and_overlong_schema_names_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
