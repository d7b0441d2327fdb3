/* The leader's output of a journal: readers that run only while this node leads. They start at the
 * position that is recorded in the database, which follows what all of them have received. The
 * guard is freed only after the last record has committed, so an orderly handover repeats nothing.
 */
#pragma once

#include "election/group.h"
#include "journal/reader.h"

struct journal_output;
struct output_consumer;

struct journal_output *journal_output_new(struct journals *journals, struct group *group,
                                          struct error *error);

/* Steps down in order, and then ends the consumers and frees the output. */
void journal_output_close(struct journal_output *output);

/* Frees all outputs at once, when the elector will not step again. */
void journal_outputs_free(struct journals *journals);

/* How long a step-down may wait for consumers to receive what they were given. */
void journal_output_configure(struct journal_output *output, int64_t stop_timeout_ms);

/* The consumers get nothing before this, which says that the node's settings fit the journal. */
void journal_output_allow(struct journal_output *output);

/* Makes a reader that was just opened with `request` a consumer of the output. */
struct output_consumer *journal_output_add(struct journal_output *output,
                                           struct journal_reader *reader,
                                           const struct cursor_request *request);

/* Call it before closing the reader. It is safe after the output has gone. */
void journal_output_remove(struct output_consumer *consumer);
