/* The data that the files of this folder share. */
#pragma once

#include "base/limits.h"
#include "election/group.h"
#include "journal/cache.h"
#include "journal/connection.h"
#include "stream/fingerprint.h"
#include "stream/key.h"
#include "stream/key_spec.h"
#include "stream/options.h"
#include "stream/types.h"

struct journals {
    struct journal_connection *connection;
    struct journal_cache cache;
    LIST_HEAD(, journal) all;
    LIST_HEAD(, journal_writer) writers;
    LIST_HEAD(, journal_output) outputs;
};

struct journal_reader {
    TAILQ_ENTRY(journal_reader) link;
    struct journal *journal;
    stream_wake *wake;
    void *user;
    bool lossy;
    const struct group *group; /* that this node must lead for it to read, or NULL */
    bool paused;               /* it may finish a line, but begin none */

    enum cursor_state state;            /* SEEKING, IDLE while it is in service, or a final one */
    const char *from;                   /* while it is seeking: for seek_journal() */
    char *after;                        /* the key that it seeks, or NULL */
    char digest[FINGERPRINT_LINE_SIZE]; /* of the line that it read under `after`, or empty */
    bool waiting; /* its last peek needed the database, and it has not been woken */
    struct journal_place place;
    size_t offset; /* bytes taken of the tuple after `place` */
    uint64_t taken_bytes;
    struct journal_place given; /* what has left the process, and `taken_bytes` at that time */
    uint64_t given_bytes;
    struct journal_ending *ending; /* of a final state */
};

struct journal_ending {
    struct error cause;
    struct key oldest_key; /* after a gap */
    struct key newest_key;
};

struct journal {
    LIST_ENTRY(journal) link;
    struct journals *journals;
    size_t holders;
    char group[LIMIT_NAME_BYTES + 1];
    struct key_spec key_spec;      /* as the database has it; known from the first fetch on */
    struct stream_options options; /* likewise; see journal_reader_options() */
    struct journal_place end;      /* at the last reply */
    int64_t last_write;            /* where the journal ended before this node's last batch */
    TAILQ_HEAD(, journal_reader) readers;

    struct journal_call fetch;
    struct journal_place asked;    /* by the fetch under way; unknown if that is a seek */
    struct journal_reader *seeker; /* whom that seek is for, unless it has gone */
    int64_t poll_ms;
    int64_t poll_at_ms;
    bool missing; /* the last fetch found no journal, as when a writer is yet to create it */

    uint64_t delivered_bytes;
    uint64_t overtaken;
};
