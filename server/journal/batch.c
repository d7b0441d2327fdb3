#include "journal/batch.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/check.h"
#include "stream/spool.h"

static void add_key(FILE *keys, const struct key *key)
{
    char text[LIMIT_KEY_BYTES + 1];
    size_t size = key_to_text(key, text);
    (void)putc_unlocked('"', keys);
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '"' || text[i] == '\\')
            (void)putc_unlocked('\\', keys);
        (void)putc_unlocked(text[i], keys);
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
    struct batch batch = {.first = first, .end = first};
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
        if (batch.end++ > first)
            (void)putc_unlocked(',', keys);
        add_key(keys, &key);
        (void)fwrite_unlocked(line, 1, size, lines);
    }
    (void)putc_unlocked('}', keys);
    close_text(keys);
    close_text(lines);
    return batch;
}

void batch_free(struct batch *batch)
{
    free(batch->keys);
    free(batch->lines);
    *batch = (struct batch){0};
}
