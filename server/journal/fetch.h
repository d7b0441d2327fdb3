/* Brings a journal's tuples into the cache for the readers that wait. Those that are behind take
 * turns, and those at the end share one poll, which slows down while nothing comes. */
#pragma once

#include "journal/state.h"

void fetch_init(struct journal *journal);

/* The reader needs the database. It is woken when there is news for it. */
void fetch_for(struct journal_reader *reader);

/* Makes the reader look for its place again; `from` is as seek_journal() takes it. */
void fetch_seek(struct journal_reader *reader, const char *from);

/* Leaves the reader in a final state, and wakes it. */
void fetch_end_reader(struct journal_reader *reader, enum cursor_state state, const char *cause);

/* This node has heard that the journal went from `before` to `end`. `lines` are the tuples in
 * between if it has them, else NULL. */
void fetch_note_write(struct journal *journal, int64_t before, struct journal_place end,
                      const char *lines);
