#include "stream/spool.h"

#include "base/check.h"
#include "stream/position.h"

struct spool spool_state(const struct stream *stream)
{
    return (struct spool){stream->tuples.first, stream->committed, stream->tuples.end};
}

void spool_set_committed(struct stream *stream, uint64_t number)
{
    CHECK(number >= stream->tuples.first && number <= stream->tuples.end);
    stream->committed = number;
    wake_producers(stream);
}

const char *spool_tuple(const struct stream *stream, uint64_t number, size_t *size, struct key *key)
{
    struct tuple tuple = tuples_get(&stream->tuples, number);
    tuples_key(&stream->tuples, number, key);
    *size = tuple.size + 1;
    return tuple.line;
}
