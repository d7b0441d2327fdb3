/* Counts the memory that a node's streams use, against the `memory` setting that they share. */
#pragma once

#include "stream/types.h"

/* `seed` keeps producers from predicting hashes. Free the budget after its streams. */
struct memory_budget *memory_budget_new(size_t limit_bytes, uint64_t seed);
void memory_budget_free(struct memory_budget *budget);
size_t memory_budget_used_bytes(const struct memory_budget *budget);

/* The rest is for this module only. An update also moves the stream last in its size class. */
void memory_budget_add(struct stream *stream);
void memory_budget_remove(struct stream *stream);
void memory_budget_update(struct stream *stream);
size_t memory_budget_stream_limit(const struct stream *stream);
