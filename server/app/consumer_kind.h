/* What each kind of consumer provides for app/consumer.h. */
#pragma once

#include "app/app.h"
#include "stream/cursor.h"

/* The first member of each kind's own structure. */
struct consumer {
    const struct consumer_kind *kind;
    bool needs_lease; /* what it reads may be put out only while this node leads */
};

struct consumer_kind {
    void (*close)(struct consumer *consumer, int64_t now_ms);
    enum cursor_state (*peek)(struct consumer *consumer, size_t max_bytes, int64_t now_ms,
                              struct cursor_run *run);
    enum cursor_state (*peek_tuple)(struct consumer *consumer, int64_t now_ms,
                                    struct cursor_run *run, struct key *key);
    void (*advance)(struct consumer *consumer, size_t size, int64_t now_ms);
    int64_t (*epoch)(const struct consumer *consumer);    /* optional */
    int64_t (*position)(const struct consumer *consumer); /* optional */
    const struct stream_options *(*options)(const struct consumer *consumer);
    bool (*is_cut_off)(const struct consumer *consumer);
    bool (*is_caught_up)(const struct consumer *consumer); /* a subscriber has none */
    void (*explain)(const struct consumer *consumer, struct error *error);
    void (*held_keys)(const struct consumer *consumer, struct key *oldest, struct key *newest);
};

/* A cursor on the group's stream. */
struct consumer *memory_consumer_open(const struct group *group,
                                      const struct cursor_request *request, int64_t now_ms,
                                      struct error *error);

/* A reader of the group's journal. A node that has no stream for the group first asks the database
 * whether there is a journal, and ends the consumer unless it hears so. */
struct consumer *journal_consumer_open(struct app *app, const struct group *group,
                                       const struct cursor_request *request, struct error *error);
