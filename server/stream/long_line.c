#include "stream/long_line.h"

#include <stdlib.h>
#include <string.h>

#include "base/check.h"
#include "stream/key_reader.h"

/* On the other thread. */
static void prepare(void *job)
{
    struct long_line *line = job;
    if (line->input)
        tuples_prepare(&line->tuple);
    free(line->input);
    line->input = NULL;
    struct key_spec spec;
    CHECK(key_spec_parse(&spec, line->options.key, NULL));
    const struct tuple *tuple = &line->tuple;
    line->valid =
        tuple->line && key_scan_line(&spec, line->options.format == STREAM_FORMAT_JSON, tuple->line,
                                     tuple->size, tuple->line + tuple->size + 1, &line->scan);
}

static void on_prepared(void *job)
{
    struct long_line *line = job;
    line->ready = true;
    if (line->producer)
        line->producer->wake(line->producer->user);
    else
        long_line_free(line, false);
}

static void start(struct long_line *line)
{
    const struct stream *stream = line->producer->stream;
    line->ready = false;
    line->options = stream->options;
    line->scan = (struct scan_result){0};
    stream->callbacks->offload(stream->user, prepare, on_prepared, line);
}

struct long_line *long_line_begin(struct producer *producer, char *input, struct tuple tuple)
{
    struct long_line *line = check_alloc(malloc(sizeof *line));
    *line = (struct long_line){.producer = producer, .tuple = tuple};
    line->input = input;
    start(line);
    return line;
}

bool long_line_is_ready(struct long_line *line)
{
    const struct stream_options *options = &line->producer->stream->options;
    if (line->ready &&
        (options->format != line->options.format || strcmp(options->key, line->options.key) != 0))
        start(line);
    return line->ready;
}

void long_line_free(struct long_line *line, bool stored)
{
    if (!line)
        return;
    line->producer = NULL;
    if (!line->ready)
        return;
    if (!stored)
        tuples_discard(&line->tuple);
    free(line);
}
