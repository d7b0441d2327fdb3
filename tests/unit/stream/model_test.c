/* Random input, reading and elections on streams that share memory, checked against a model that
 * keeps every tuple in a plain array. PGBATON_TEST_SEEDS sets how many seeds are tried. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rig.h"

#define STREAMS 3
#define READERS 5
#define STEPS 1500
#define LINE_SIZE 3000
#define KEY_SIZE 16

struct model_tuple {
    size_t padding;
    int64_t arrived_ms;
    bool led;
};

struct reader {
    struct cursor *cursor;
    enum cursor_port port;
    size_t next;
    size_t offset;
    size_t floor; /* where the present leadership's output starts */
    bool ended;
};

struct model {
    struct rig rig;
    struct stream_options options;
    bool string_keys;
    bool leading;
    struct model_tuple tuples[STEPS];
    size_t count;
    char input[LINE_SIZE]; /* the line being sent */
    size_t input_size;
    size_t input_done;
    bool input_is_new;
    struct reader readers[READERS];
};

static uint64_t seed;
static uint64_t generator;

#define EXPECT(condition) expect(condition, #condition)

static void expect(bool holds, const char *what)
{
    if (!holds)
        fail_msg("seed %" PRIu64 ": %s", seed, what);
}

static size_t below(size_t bound)
{
    return random_below(&generator, bound);
}

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static const char *key_of(const struct model *model, size_t number, char key[static KEY_SIZE])
{
    size_t value =
        model->options.key_order == STREAM_KEY_UNIQUE ? number * 7919 % 10007 : number * 2;
    snprintf(key, KEY_SIZE, model->string_keys ? "%06zu" : "%zu", value);
    return key;
}

static size_t line_of(const struct model *model, size_t number, char line[static LINE_SIZE])
{
    char key[KEY_SIZE];
    const char *quote = model->string_keys ? "\"" : "";
    return (size_t)snprintf(line, LINE_SIZE, "{\"p\":\"%*s\",\"k\":%s%s%s}\n",
                            (int)model->tuples[number].padding, "", quote,
                            key_of(model, number, key), quote);
}

static size_t first_held(const struct model *model)
{
    return model->count - stream_stats(model->rig.stream).held_tuples;
}

static void send(struct model *model)
{
    if (model->input_done == model->input_size) {
        size_t held = model->count - first_held(model);
        model->input_is_new = held == 0 || below(8) > 0;
        model->tuples[model->count].padding = below(below(20) ? 200 : LINE_SIZE - 100);
        model->input_size = line_of(
            model, model->count - (model->input_is_new ? 0 : 1 + below(held)), model->input);
        model->input_done = 0;
    }
    size_t left = model->input_size - model->input_done;
    size_t size = model->input_is_new && below(4) == 0 ? 1 + below(left) : left;
    size_t taken = 0;
    EXPECT(producer_write(model->rig.producer, model->input + model->input_done, size, &taken,
                          model->rig.now_ms, NULL) != PRODUCER_FAILED);
    model->input_done += taken;
    if (model->input_is_new && model->input_done == model->input_size) {
        model->tuples[model->count].arrived_ms = model->rig.now_ms;
        model->tuples[model->count++].led = model->leading;
    }
    EXPECT(stream_stats(model->rig.stream).accepted == model->count);
}

/* Moves to the tuple that the reader should get next, and returns whether there is one. */
static bool has_next(const struct model *model, struct reader *reader)
{
    if (reader->offset > 0)
        return true;
    if (reader->port == CURSOR_TUPLES || reader->port == CURSOR_OUT) {
        reader->next = larger(reader->next, reader->floor);
        return model->leading && !reader->ended && reader->next < model->count;
    }
    while (reader->next < model->count &&
           model->tuples[reader->next].led != (reader->port == CURSOR_WHEN_LEADER))
        reader->next++;
    return reader->next < model->count;
}

static void compare(const struct model *model, struct reader *reader, const char *bytes,
                    size_t size)
{
    while (size > 0) {
        char line[LINE_SIZE];
        EXPECT(has_next(model, reader));
        size_t left = line_of(model, reader->next, line) - reader->offset;
        size_t piece = size < left ? size : left;
        EXPECT(memcmp(bytes, line + reader->offset, piece) == 0);
        reader->offset = piece == left ? 0 : reader->offset + piece;
        reader->next += piece == left;
        bytes += piece;
        size -= piece;
    }
}

static void close_reader(const struct model *model, struct reader *reader)
{
    cursor_close(reader->cursor, model->rig.now_ms);
    *reader = (struct reader){0};
}

static void read_some(const struct model *model, struct reader *reader)
{
    struct cursor_run run;
    size_t most = 1 + below(below(2) ? 300 : 30000);
    enum cursor_state state = cursor_peek(reader->cursor, most, model->rig.now_ms, &run);
    if (state == CURSOR_DATA) {
        EXPECT(run.size > 0 && run.size <= most);
        size_t size = below(3) ? run.size : 1 + below(run.size);
        compare(model, reader, run.bytes, size);
        cursor_advance(reader->cursor, size, model->rig.now_ms);
    } else if (state == CURSOR_IDLE) {
        EXPECT(!has_next(model, reader) && !reader->ended);
    } else {
        EXPECT(state == CURSOR_CUT_OFF ||
               (state == CURSOR_ENDED && reader->ended && !reader->offset));
        close_reader(model, reader);
    }
}

static void resume(struct model *model, struct reader *reader)
{
    char key[KEY_SIZE];
    size_t first = first_held(model);
    size_t number = model->count - 1 - below(below(2) ? model->count : 1 + model->count / 16);
    *reader = (struct reader){.cursor = rig_after(&model->rig, key_of(model, number, key)),
                              .next = number + 1};
    if (reader->next >= first)
        return;
    bool unique = model->options.key_order == STREAM_KEY_UNIQUE;
    EXPECT(rig_state(&model->rig, reader->cursor) == (unique ? CURSOR_SEEKING : CURSOR_GAP));
    close_reader(model, reader);
}

static void open_reader(struct model *model, struct reader *reader)
{
    enum cursor_port port = (enum cursor_port)below(4);
    bool oldest = below(2);
    if (port == CURSOR_TUPLES && model->leading && model->count > 0) {
        resume(model, reader);
    } else if (port != CURSOR_TUPLES && (port != CURSOR_OUT || model->leading)) {
        *reader = (struct reader){
            .cursor = rig_cursor(&model->rig, port, oldest ? CURSOR_FROM_OLDEST : CURSOR_FROM_NOW),
            .port = port,
            .next = oldest ? first_held(model) : model->count,
        };
    }
}

static void elect(struct model *model)
{
    size_t start = first_held(model);
    char mark[2 * KEY_SIZE] = "";
    model->rig.kept_up_ms = model->rig.now_ms - (int64_t)below(PERIOD_MS);
    if (start < model->count && !model->string_keys && below(2)) {
        char key[KEY_SIZE];
        start += 1 + below(model->count - start);
        snprintf(mark, sizeof mark, "i:%s", key_of(model, start - 1, key));
    }
    while (!mark[0] && start < model->count &&
           model->tuples[start].arrived_ms < model->rig.kept_up_ms - PERIOD_MS)
        start++;
    stream_lead(model->rig.stream, mark[0] ? mark : NULL, model->rig.now_ms);
    for (size_t i = 0; i < READERS; i++)
        if (model->readers[i].port == CURSOR_OUT)
            model->readers[i].floor = larger(model->readers[i].floor, start);
}

static void change_role(struct model *model)
{
    if (model->leading) {
        stream_step_down(model->rig.stream, model->rig.now_ms);
        for (size_t i = 0; i < READERS; i++)
            model->readers[i].ended = model->readers[i].port == CURSOR_TUPLES;
    } else {
        elect(model);
    }
    model->leading = !model->leading;
}

static void step(struct model *model)
{
    struct reader *reader = &model->readers[below(READERS)];
    size_t choice = below(100);
    if (choice < 45)
        send(model);
    else if (choice < 47)
        change_role(model);
    else if (!reader->cursor)
        open_reader(model, reader);
    else if (choice < 49)
        close_reader(model, reader);
    else if (reader != model->readers || choice > 95) /* the first is slow */
        read_some(model, reader);
    EXPECT((int64_t)stream_stats(model->rig.stream).memory_bytes <= model->options.buffer_bytes);
}

static void try_seed(struct model models[static STREAMS])
{
    size_t memory_bytes = STREAM_BUFFER_MIN_BYTES + below(60000);
    struct memory_budget *pool = memory_budget_new(memory_bytes, seed);
    for (struct model *model = models; model < models + STREAMS; model++) {
        *model = (struct model){.options = rig_options(), .string_keys = below(2)};
        model->options.key_order = below(2) ? STREAM_KEY_UNIQUE : STREAM_KEY_RISING;
        model->options.buffer_bytes = STREAM_BUFFER_MIN_BYTES + (int64_t)below(40000);
        rig_open(&model->rig, model->options, pool);
    }
    for (size_t i = 0; i < STEPS - 1; i++) {
        int64_t ms = (int64_t)below(20);
        for (struct model *model = models; model < models + STREAMS; model++)
            rig_pass(&model->rig, ms);
        for (struct model *model = models; model < models + STREAMS; model++)
            step(model);
        EXPECT(memory_budget_used_bytes(pool) <= memory_bytes);
    }
    for (struct model *model = models; model < models + STREAMS; model++) {
        EXPECT(model->count > STEPS / 100); /* no group starves */
        rig_close(&model->rig);
        for (size_t i = 0; i < READERS; i++)
            close_reader(model, &model->readers[i]);
    }
    EXPECT(memory_budget_used_bytes(pool) == 0);
    memory_budget_free(pool);
}

static void every_consumer_gets_what_the_model_says(void **state)
{
    (void)state;
    static struct model models[STREAMS];
    const char *wanted = getenv("PGBATON_TEST_SEEDS");
    uint64_t seeds = wanted ? strtoull(wanted, NULL, 10) : 300;
    for (seed = 1; seed <= seeds; seed++) {
        generator = seed;
        try_seed(models);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_consumer_gets_what_the_model_says),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
