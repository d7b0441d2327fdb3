/* The rules for reading a group's output through takeovers: what to ask each leader for, and what
 * its answer means. The caller finds the leader, makes the request and delivers the lines:
 *
 *     follower_begin()        gives the query for GET /groups/{g}/tuples
 *     follower_on_stream()    the reply is a success, then follower_on_delivered() as lines go out
 *     follower_on_refusal()   it is anything else
 *     follower_pause_ms()     how long to wait before beginning again
 *
 * A function that fails ends the following; a gap is ERROR_CONFLICT. Apart from the log there is
 * no I/O here, and no clock is read. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/limits.h"
#include "follow/reply.h"
#include "follow/resume_point.h"
#include "stream/options.h"

#define FOLLOW_QUERY_SIZE (3 * LIMIT_KEY_BYTES + 256)

struct leader {
    int64_t epoch; /* 0 if it is not known, or plays no part */
    int64_t lease_ms;
    char url[LIMIT_URL_BYTES + 1];
    struct stream_options options; /* its period; and those of a reply, until one has come */
    bool key_is_assumed;           /* so only a reply can show that it has none */
};

enum follow_from {
    FOLLOW_FROM_WINDOW,
    FOLLOW_FROM_NOW,
    FOLLOW_FROM_OLDEST,
};

extern const char *const follow_from_names[]; /* in the order of the enum; ends with NULL */

struct follow_options {
    const char *group;     /* must outlive the follower */
    enum follow_from from; /* used if `start` is all zero */
    struct resume_point start;
    bool needs_key;
    bool skip_gaps;
    bool lossy; /* no tuple is kept for it */
    bool quiet; /* it logs nothing, as one among many */
};

struct follower;

struct follower *follower_new(const struct follow_options *options);
void follower_free(struct follower *follower);

/* Copies `leader`, and writes the query without its '?'. */
bool follower_begin(struct follower *follower, const struct leader *leader, int64_t now_ms,
                    char query[static FOLLOW_QUERY_SIZE], struct error *error);

/* The two take the place of follower_begin() where the output is in this process. They fill in the
 * request's start, as resume_point_to_request() does, and copy `leader`. */
void follower_write_request(const struct follower *follower, struct cursor_request *request,
                            char after[static LIMIT_KEY_BYTES + 1]);
void follower_set_leader(struct follower *follower, const struct leader *leader);

/* The last one given, with the options from its reply. */
const struct leader *follower_leader(const struct follower *follower);

/* The longest silence that the query allows `leader`. */
int64_t follower_keepalive_ms(const struct leader *leader);

/* A frozen leader closes nothing, so silence is the only sign. */
enum follow_silence {
    FOLLOW_SILENCE_USUAL,
    FOLLOW_SILENCE_SUSPECT, /* give up if another node leads */
    FOLLOW_SILENCE_TOO_LONG,
};

enum follow_silence follower_judge_silence(const struct leader *leader, int64_t silent_ms);

/* For a follower that was to start with the next tuple, and cannot ask for that yet. It will start
 * with the window instead, which has the tuples that come meanwhile. */
void follower_miss_nothing_from_now(struct follower *follower);

/* For a status of 2xx, before any of the body is used. Fails if that is not a node's output. */
bool follower_on_stream(struct follower *follower, const struct follow_reply *reply,
                        struct error *error);

/* `lines` are whole, and none is blank. `seen_ms` is when the connection was last found open with
 * nothing waiting in it: the time of reading would be too late for a reader that lags. */
bool follower_on_delivered(struct follower *follower, const char *lines, size_t size,
                           int64_t seen_ms, struct error *error);

/* The key of the line that ends with `newline`; KEY_NONE in a group without. */
bool follower_key_of(const struct follower *follower, const char *line, const char *newline,
                     struct key *key);

/* The leader cannot go on from the resume point, which `is_ahead` of its feed or else before a gap.
 * `oldest` is the first key that it holds, or KEY_NONE. `error` comes in with its words. */
bool follower_on_gap(struct follower *follower, bool is_ahead, const struct key *oldest,
                     struct error *error);

/* `error` comes in describing the reply, with ERROR_REFUSED if it is about the token. */
bool follower_on_refusal(struct follower *follower, const struct follow_reply *reply,
                         struct error *error);

enum follow_obstacle {
    FOLLOW_NO_LEADER_FOUND,
    FOLLOW_LEADER_UNREADABLE,
};

/* Logs why it has to wait, unless that is empty or was the last reason logged for `obstacle`. */
void follower_on_obstacle(struct follower *follower, enum follow_obstacle obstacle,
                          const struct error *reason);

/* 0 after a stream, and longer with each call until the next. */
int follower_pause_ms(struct follower *follower);

const struct resume_point *follower_resume_point(const struct follower *follower);
