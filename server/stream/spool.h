/* A stream whose group has a journal is only the buffer for that: it has no output, its keys need
 * only be unique, and a tuple stays at least until it is committed. Tuples are numbered from 0. */
#pragma once

#include "stream/stream.h"

struct spool {
    uint64_t first; /* the tuples held are first <= number < end */
    uint64_t committed;
    uint64_t end;
};

struct spool spool_state(const struct stream *stream);

/* The tuples before `number` may make room for new ones. It can go back as far as `first`. */
void spool_set_committed(struct stream *stream, uint64_t number);

/* A tuple that is held, with its newline. The bytes are valid until the next call on any stream. */
const char *spool_tuple(const struct stream *stream, uint64_t number, size_t *size,
                        struct key *key);
