#include "cli/tail/journal_tail.h"

#include <string.h>

#include "base/check.h"
#include "base/clock.h"
#include "journal/reader.h"
#include "log/log.h"
#include "stream/key_reader.h"
#include "json/json.h"

#define LOOK_EVERY_MS 100 /* for a signal, or a closed output */

struct journal_tail {
    const struct follow_options *options;
    struct printer *printer;
    enum stream_format format;
    struct key_spec key_spec;
    uv_loop_t loop;
    struct journals *journals;
    struct journal_reader *reader;
};

/* It is enough that the loop returns, since the reader is asked after every turn. */
static void on_news(void *user)
{
    struct journal_tail *tail = user;
    uv_stop(&tail->loop);
}

static void on_timer(uv_timer_t *timer)
{
    uv_stop(timer->loop);
}

static bool open_reader(struct journal_tail *tail, const struct resume_point *start,
                        enum follow_from from, struct error *error)
{
    static const enum cursor_from starts[] = {
        [FOLLOW_FROM_WINDOW] = CURSOR_FROM_DEFAULT,
        [FOLLOW_FROM_NOW] = CURSOR_FROM_NOW,
        [FOLLOW_FROM_OLDEST] = CURSOR_FROM_OLDEST,
    };
    char text[LIMIT_KEY_BYTES + 1];
    struct cursor_request request = {.from = starts[from], .wake = on_news, .user = tail};
    if (start && start->key.type != KEY_NONE)
        resume_point_to_request(start, &request, text);
    tail->reader = journal_reader_open(tail->journals, tail->options->group, &request, error);
    return tail->reader != NULL;
}

static bool record_last(const struct journal_tail *tail, const char *lines, size_t size,
                        struct error *error)
{
    const char *before = memrchr(lines, '\n', size - 1);
    const char *line = before ? before + 1 : lines;
    size_t line_size = (size_t)(lines + size - 1 - line);
    struct resume_point point = {.seen_ms = TIME_NEVER};
    fingerprint_line(line, line_size, point.digest);
    return key_of_line(&tail->key_spec, line, line_size, lines + size, &point.key, error) &&
           printer_record(tail->printer, &point, error);
}

/* What was printed is recorded even if the rest could not be. */
static bool print(struct journal_tail *tail, struct cursor_run run, struct error *error)
{
    size_t size = 0;
    bool printed = printer_print(tail->printer, run.bytes, run.size, tail->format, &size, error);
    journal_reader_advance(tail->reader, size);
    return (size == 0 || record_last(tail, run.bytes, size, printed ? error : NULL)) && printed;
}

static bool handle_gap(struct journal_tail *tail, struct error *error)
{
    struct key oldest;
    struct key newest;
    char json[KEY_JSON_SIZE];
    journal_reader_explain(tail->reader, error);
    journal_reader_held_keys(tail->reader, &oldest, &newest);
    error_set(error, ERROR_CONFLICT, "%s; the oldest key held is %.300s", error->text,
              key_to_json(&oldest, json));
    if (!tail->options->skip_gaps)
        return error_prefix(error, "gap");
    log_warn("gap skipped", LOG_TEXT("group", tail->options->group),
             LOG_TEXT("reason", error->text));
    journal_reader_close(tail->reader);
    return open_reader(tail, NULL, FOLLOW_FROM_OLDEST, error);
}

static bool follow(struct journal_tail *tail, struct error *error)
{
    bool going = open_reader(tail, &tail->options->start, tail->options->from, error);
    while (going && !printer_is_done()) {
        struct cursor_run run;
        enum cursor_state state = journal_reader_peek(tail->reader, SIZE_MAX, clock_now_ms(), &run);
        if (state == CURSOR_DATA)
            going = print(tail, run, error);
        else if (state >= CURSOR_ENDED)
            going = handle_gap(tail, error);
        else
            uv_run(&tail->loop, UV_RUN_ONCE);
    }
    if (tail->reader)
        journal_reader_close(tail->reader);
    return going;
}

bool journal_tail_run(const struct settings *settings, const cJSON *journal,
                      const struct follow_options *options, struct printer *printer,
                      struct error *error)
{
    bool is_text = strcmp(json_text(journal, "format", ""), "text") == 0;
    struct journal_tail tail = {.options = options,
                                .printer = printer,
                                .format = is_text ? STREAM_FORMAT_TEXT : STREAM_FORMAT_JSON};
    if (!key_spec_parse(&tail.key_spec, json_text(journal, "key", ""), error))
        return false;
    int status = uv_loop_init(&tail.loop);
    if (status != 0)
        return error_set(error, ERROR_SYSTEM, "cannot make an event loop: %s", uv_strerror(status));
    uv_timer_t timer;
    CHECK(uv_timer_init(&tail.loop, &timer) == 0);
    CHECK(uv_timer_start(&timer, on_timer, LOOK_EVERY_MS, LOOK_EVERY_MS) == 0);
    tail.journals = journals_new(&tail.loop, settings_store(settings), settings->lease_ms);

    bool done = follow(&tail, error);

    journals_free(tail.journals);
    uv_close((uv_handle_t *)&timer, NULL);
    uv_run(&tail.loop, UV_RUN_DEFAULT);
    CHECK(uv_loop_close(&tail.loop) == 0);
    return done;
}
