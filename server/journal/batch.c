#include "journal/batch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "stream/spool.h"

struct key_text {
    size_t size;
    char bytes[LIMIT_KEY_BYTES + 1];
};

static bool ranks_below(const struct key_text *a, const struct key_text *b)
{
    return a->size != b->size ? a->size < b->size : memcmp(a->bytes, b->bytes, a->size) < 0;
}

static void copy_key(struct key_text *to, const struct key_text *from)
{
    to->size = from->size;
    memcpy(to->bytes, from->bytes, from->size + 1);
}

static void add_key(FILE *keys, const struct key_text *key)
{
    (void)putc_unlocked('"', keys);
    for (size_t i = 0; i < key->size; i++) {
        if (key->bytes[i] == '"' || key->bytes[i] == '\\')
            (void)putc_unlocked('\\', keys);
        (void)putc_unlocked(key->bytes[i], keys);
    }
    (void)putc_unlocked('"', keys);
}

static void close_text(FILE *text)
{
    CHECK(ferror(text) == 0);
    CHECK(fclose(text) == 0);
}

struct batch batch_make(const struct stream *stream, size_t max_bytes)
{
    struct spool spool = spool_state(stream);
    uint64_t first = spool.committed;
    struct batch batch = {.first = first, .end = first, .ascending = true};
    struct key_text lowest = {0};
    struct key_text highest = {0};
    size_t sizes[2];
    FILE *keys = check_alloc(open_memstream(&batch.keys, &sizes[0]));
    FILE *lines = check_alloc(open_memstream(&batch.lines, &sizes[1]));

    (void)putc_unlocked('{', keys);
    for (size_t bytes = 0;
         batch.end < spool.end && batch.end - first < LIMIT_JOURNAL_BATCH_TUPLES;) {
        struct key key;
        size_t size = 0;
        const char *line = spool_tuple(stream, batch.end, &size, &key);
        bytes += size;
        if (batch.end > first && bytes > max_bytes)
            break;
        struct key_text text;
        text.size = key_to_text(&key, text.bytes);
        bool is_first = batch.end++ == first;
        if (is_first || ranks_below(&text, &lowest))
            copy_key(&lowest, &text);
        if (is_first || ranks_below(&highest, &text))
            copy_key(&highest, &text);
        else
            batch.ascending = false;
        if (!is_first)
            (void)putc_unlocked(',', keys);
        add_key(keys, &text);
        (void)fwrite_unlocked(line, 1, size, lines);
    }
    (void)putc_unlocked('}', keys);
    close_text(keys);
    close_text(lines);
    batch.bytes = sizes[1];
    if (batch.end > first) {
        batch.lowest = check_alloc(strdup(lowest.bytes));
        batch.highest = check_alloc(strdup(highest.bytes));
    }
    return batch;
}

void batch_free(struct batch *batch)
{
    free(batch->keys);
    free(batch->lines);
    free(batch->lowest);
    free(batch->highest);
    *batch = (struct batch){0};
}
