/* One consumer's place in a journal. It is read like a cursor, and each function here is as its
 * namesake in stream/cursor.h. A reader is SEEKING until the database has said where it starts. It
 * holds up nobody: if the journal prunes what it has yet to read, it ends in CURSOR_GAP. */
#pragma once

#include "journal/journal.h"
#include "stream/cursor.h"

struct journal_reader;

/* The request's port and queue play no part. Fails with ERROR_INVALID for an `after` that
 * cannot be a key. */
struct journal_reader *journal_reader_open(struct journals *journals, const char *group,
                                           const struct cursor_request *request,
                                           struct error *error);
void journal_reader_close(struct journal_reader *reader);

/* A run is valid until the loop's next callback. */
enum cursor_state journal_reader_peek(struct journal_reader *reader, size_t max_bytes,
                                      int64_t now_ms, struct cursor_run *run);
enum cursor_state journal_reader_peek_tuple(struct journal_reader *reader, int64_t now_ms,
                                            struct cursor_run *run, struct key *key);
void journal_reader_advance(struct journal_reader *reader, size_t size);

/* Once it is no longer seeking: the journal's format and key, and the longest tuple that any has.
 */
const struct stream_options *journal_reader_options(const struct journal_reader *reader);

/* Whether it has ended in CURSOR_CUT_OFF or CURSOR_GAP. */
bool journal_reader_has_failed(const struct journal_reader *reader);

/* Whether it has all that the journal had when this node last asked. */
bool journal_reader_is_caught_up(const struct journal_reader *reader);

/* After a final state. */
void journal_reader_explain(const struct journal_reader *reader, struct error *error);

/* After CURSOR_GAP: the keys that the journal had then, or KEY_NONE. */
void journal_reader_held_keys(const struct journal_reader *reader, struct key *oldest,
                              struct key *newest);
