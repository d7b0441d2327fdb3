#include "unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/check.h"
#include "settings/load.h"

#define ALL_TOPICS (~0U)

static struct error error;

struct file {
    int fd;
    char path[32];
};

static struct file file_with(const char *text)
{
    struct file file = {.fd = memfd_create("settings", 0)};
    assert_int_equal(write(file.fd, text, strlen(text)), strlen(text));
    (void)snprintf(file.path, sizeof file.path, "/dev/fd/%d", file.fd);
    return file;
}

/* Loads the file `text`, with one more flag unless `name` is NULL. */
static struct settings *load(const char *text, const char *name, const char *value)
{
    struct file file = file_with(text);
    struct given_flag flags[2] = {{setting_find(node_setting_table, "config"), file.path}};
    if (name != NULL) {
        const struct setting *row = setting_find(node_setting_table, name);
        flags[1] = (struct given_flag){row ? row : setting_find(group_setting_table, name), value};
    }
    struct settings *settings = settings_load(ALL_TOPICS, flags, name == NULL ? 1 : 2, &error);
    close(file.fd);
    return settings;
}

static void assert_error_has(const char *part)
{
    if (strstr(error.text, part) == NULL)
        fail_msg("\"%s\" lacks \"%s\"", error.text, part);
}

static int clear_environment(void **state)
{
    (void)state;
    return clearenv();
}

static void durations_and_sizes_are_read_as_people_type_them(void **state)
{
    (void)state;
    static const struct {
        bool (*parse)(const char *, int64_t *, struct error *);
        const char *text;
        int64_t value; /* -1 if refused */
    } cases[] = {
        {duration_parse, "500ms", 500},  {duration_parse, " 1.5 S ", 1500},
        {duration_parse, "2m", 120000},  {duration_parse, "10", 10000},
        {duration_parse, "0.0001", 1},   {duration_parse, "-1", -1},
        {duration_parse, "1e3", -1},     {duration_parse, "1,5s", -1},
        {duration_parse, "1m30s", -1},   {duration_parse, "", -1},
        {duration_parse, "0x10", -1},    {duration_parse, "99999999999999999h", -1},
        {size_parse, "64MiB", 64 << 20}, {size_parse, "64 mb", 64000000},
        {size_parse, "4096", 4096},      {size_parse, "64M", -1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t value = -1;
        assert_int_equal(cases[i].parse(cases[i].text, &value, &error), cases[i].value >= 0);
        assert_int_equal(value, cases[i].value);
    }
}

static void a_flag_beats_a_variable_beats_a_group_beats_the_node(void **state)
{
    (void)state;
    const char *text = "[group a]\nperiod=1\npriority=1\nstop-timeout=1\n[group b]\n"
                       "[node]\nperiod=2\npriority=2\nstop-timeout=2\n";
    setenv("PGBATON_PERIOD", "3", 1);
    setenv("PGBATON_PRIORITY", "3", 1);
    setenv("PGBATON_STOP_TIMEOUT", "", 1);
    setenv("DATABASE_URL", "postgres://h/d", 1);
    struct settings *settings = load(text, "period", "4");
    assert_non_null(settings);
    const struct group_settings *a = settings_group(settings, "a");
    assert_int_equal(a->stream.period_ms, 4000);
    assert_int_equal(group_settings_feed_timeout_ms(a), 2000);
    assert_int_equal(a->priority, 3);
    assert_int_equal(a->stop_timeout_ms, 1000);
    assert_int_equal(settings_group(settings, "b")->stop_timeout_ms, 2000);
    assert_int_equal(settings_group(settings, "b")->priority, 3);
    assert_int_equal(settings_group(settings, "other")->stop_timeout_ms, 2000);
    assert_int_equal(settings->lease_ms, 10000);
    assert_string_equal(settings->db, "postgres://h/d");
    settings_free(settings);
}

static void a_file_may_be_saved_and_typed_untidily(void **state)
{
    (void)state;
    struct settings *settings =
        load("\xEF\xBB\xBF[ NODE ] ; main\r\n  Lease = 3S # short\r\n\r\n\tLOG_FORMAT: JSON\r\n"
             "  id = \"node a\"\r\ndb = host=h password='a ;b #c' ; comment\r\ntoken = #a;b\r\n"
             "[Service g / s]\r\n command = a ; b # c \r",
             NULL, NULL);
    assert_non_null(settings);
    assert_int_equal(settings->lease_ms, 3000);
    assert_int_equal(settings->log_format, LOG_FORMAT_JSON);
    assert_string_equal(settings->id, "node a");
    assert_string_equal(settings->db, "host=h password='a ;b #c'");
    assert_string_equal(settings->token, "#a;b");
    assert_string_equal(settings->services[0].group, "g");
    assert_string_equal(settings->services[0].name, "s");
    assert_string_equal(settings->services[0].command, "a ; b # c");
    settings_free(settings);
}

static void long_headings_and_lines_are_kept_whole(void **state)
{
    (void)state;
    char text[8192];
    (void)snprintf(text, sizeof text, "[service %0200d/%0200d]\ncommand = %05000d\n", 1, 2, 3);
    struct settings *settings = load(text, NULL, NULL);
    assert_non_null(settings);
    assert_int_equal(strlen(settings->services[0].name), 200);
    assert_int_equal(strlen(settings->services[0].command), 5000);
    settings_free(settings);
}

static void a_mistake_is_named_with_its_line(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"[node]\nleese = 1", ":2: unknown key \"leese\"; did you mean lease?"},
        {"[node]\n\nlease = 1ms", ":3: lease: must be at least 500ms"},
        {"[node]\n#\xC2\xA0ok\npath =\xC2\xA0prod", ":3: the line has a no-break space"},
        {"[group orders\xE2\x80\x8B]", ":1: the line has a zero-width space"},
        {"[node]\nid=a\nID=b", ":3: id is set twice"},
        {"lease = 1", ":1: a key before the first section"},
        {"[nodes]", ":1: unknown section"},
        {"[node", ":1: a heading must end"},
        {"[group a]\nlease=1", ":2: lease belongs under [node]"},
        {"[group a]\n[group b]\n[group a]", ":3: [group a] is already on line 1"},
        {"[group a/b]", ":1: the group's name"},
        {"[group a]\nkey=k\nformat=text", ":1: [group a]: key needs format json"},
        {"[service a/b]\n", ":1: [service a/b] has no command"},
        {"[service a/b]\ncommand=x\n[service a/b]", ":3: [service a/b] is already on line 1"},
        {"[service a/b]\ncommand = x \\", ":2: a command cannot continue"},
        {"[service a/b]\ncommand = x\n  y", ":3: expected KEY = VALUE"},
        {"[node]\ntls-key = k", "tls-cert and tls-key must be set together"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(load(cases[i][0], NULL, NULL));
        assert_error_has(cases[i][1]);
    }
}

static void the_stronger_source_decides_between_a_token_and_its_file(void **state)
{
    (void)state;
    struct file token = file_with("\xEF\xBB\xBF from-file\r\n\r\n");
    struct settings *settings = load("[node]\ntoken = old", "token-file", token.path);
    assert_string_equal(settings->tokens.admin.items[0], "from-file");
    settings_free(settings);
    settings = load("[node]\ntoken-file = /missing", "token", "from-flag");
    assert_string_equal(settings->tokens.admin.items[0], "from-flag");
    assert_null(settings->token_file);
    settings_free(settings);
    assert_null(load("[node]\ntoken = a\ntoken-file = b", NULL, NULL));
    assert_error_has("not both");
    assert_null(load("[node]\nread-token = from-file", "token-file", token.path));
    assert_error_has("must differ");
    close(token.fd);

    token = file_with("\n");
    assert_null(load("", "token-file", token.path));
    assert_error_has("the token is empty");
    close(token.fd);
    assert_null(load("", "token", "hunter2\r\nX: y"));
    assert_null(strstr(error.text, "hunter2"));
}

static bool from_json(struct group_settings *settings, const char *text)
{
    cJSON *object = cJSON_Parse(text);
    bool good = group_settings_from_json(settings, object, &error);
    cJSON_Delete(object);
    return good;
}

static void json_overrides_all_of_its_fields_or_none(void **state)
{
    (void)state;
    struct settings *settings = load("", NULL, NULL);
    struct group_settings group = settings->group;
    settings_free(settings);
    assert_true(from_json(&group, "{\"period\":1.5,\"key\":\"a.b\",\"feed_timeout\":\"off\"}"));
    assert_false(from_json(&group, "{\"period\":9,\"max-tuple\":1}"));
    assert_error_has("did you mean max_tuple?");
    assert_false(from_json(&group, "{\"period\":9,\"period\":8}"));
    assert_false(from_json(&group, "{\"priority\":1.5}"));
    assert_false(from_json(&group, "{\"format\":\"text\"}"));
    char json[GROUP_SETTINGS_JSON_SIZE];
    assert_string_equal(
        group_settings_options(&group, json).settings,
        "{\"rebalance_after\":\"off\","
        "\"stop_timeout\":\"20s\",\"stop_signal\":\"TERM\",\"stop_scope\":\"tree\","
        "\"probe_interval\":\"2s\",\"probe_failures\":3,\"start_timeout\":\"1m\","
        "\"period\":\"1500ms\",\"format\":\"json\",\"key\":\"a.b\","
        "\"key_order\":\"rising\",\"on_bad_tuple\":\"fail\",\"on_conflict\":\"fail\",\"buffer\":"
        "\"64MiB\","
        "\"max_tuple\":\"1MiB\",\"consumer_timeout\":\"10s\",\"feed_timeout\":\"off\","
        "\"journal\":\"off\",\"journal_size\":\"1GiB\"}");
    assert_true(from_json(&group, json));
}

static void addresses_take_names_ipv6_and_bare_ports(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"h:80", "h"},  {"[::1]:80", "::1"}, {":80", "0.0.0.0"},    {"80", "127.0.0.1"},
        {"host", NULL}, {"::1:80", NULL},    {"http://h:80", NULL}, {"h:65536", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct address address;
        assert_int_equal(address_parse(cases[i][0], &address, &error), cases[i][1] != NULL);
        if (cases[i][1] != NULL) {
            assert_string_equal(address.host, cases[i][1]);
            assert_int_equal(address.port, 80);
        }
    }
}

#define TEST(name) cmocka_unit_test_setup(name, clear_environment)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(durations_and_sizes_are_read_as_people_type_them),
        TEST(a_flag_beats_a_variable_beats_a_group_beats_the_node),
        TEST(a_file_may_be_saved_and_typed_untidily),
        TEST(long_headings_and_lines_are_kept_whole),
        TEST(a_mistake_is_named_with_its_line),
        TEST(the_stronger_source_decides_between_a_token_and_its_file),
        TEST(json_overrides_all_of_its_fields_or_none),
        TEST(addresses_take_names_ipv6_and_bare_ports),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
