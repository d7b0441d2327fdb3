#include "stream/memory_budget.h"

#include <stdlib.h>

#include "base/check.h"
#include "stream/state.h"

struct memory_budget *memory_budget_new(size_t limit_bytes, uint64_t seed)
{
    struct memory_budget *budget = check_alloc(calloc(1, sizeof *budget));
    budget->limit_bytes =
        limit_bytes > STREAM_BUFFER_MIN_BYTES ? limit_bytes : STREAM_BUFFER_MIN_BYTES;
    budget->seed = seed;
    for (size_t i = 0; i < SIZE_CLASSES; i++)
        TAILQ_INIT(&budget->size_classes[i]);
    return budget;
}

void memory_budget_free(struct memory_budget *budget)
{
    free(budget);
}

size_t memory_budget_used_bytes(const struct memory_budget *budget)
{
    return budget->used_bytes;
}

void memory_budget_add(struct stream *stream)
{
    size_t bytes = stream->tuples.bytes + index_bytes(&stream->index);
    stream->charged_bytes = bytes;
    stream->size_class = bytes ? 64 - (size_t)__builtin_clzll(bytes) : 0;
    stream->budget->used_bytes += bytes;
    TAILQ_INSERT_TAIL(&stream->budget->size_classes[stream->size_class], stream, size_class_link);
}

void memory_budget_remove(struct stream *stream)
{
    stream->budget->used_bytes -= stream->charged_bytes;
    TAILQ_REMOVE(&stream->budget->size_classes[stream->size_class], stream, size_class_link);
}

void memory_budget_update(struct stream *stream)
{
    memory_budget_remove(stream);
    memory_budget_add(stream);
}

size_t memory_budget_stream_limit(const struct stream *stream)
{
    size_t buffer_bytes = (size_t)stream->options.buffer_bytes;
    return buffer_bytes < stream->budget->limit_bytes ? buffer_bytes : stream->budget->limit_bytes;
}
