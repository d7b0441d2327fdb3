/* A stream with a clock and a host that the test controls. */
#pragma once

#include "stream/cursor.h"
#include "stream/producer.h"
#include "unit.h"

#define PERIOD_MS INT64_C(1000)
#define PRESENT_EPOCH 7
#define TIMEOUT_MS INT64_C(300)

struct rig {
    struct memory_budget *pool;
    bool owns_pool;
    struct stream *stream;
    struct producer *producer;
    int64_t now_ms;
    int64_t kept_up_ms;
    int64_t tick_at_ms;
    int64_t input_ms;
    bool lease_over;
    int64_t ended_kept_up_ms; /* for any epoch but PRESENT_EPOCH */
    bool missed_leader;
    struct { /* what waits for rig_run_job() */
        void (*work)(void *job);
        void (*done)(void *job);
        void *job;
    } offloaded;
    int producer_wakes;
    int cursor_wakes;
    struct error error;
};

/* JSON with the rising key "k", and room for all that a test sends. */
struct stream_options rig_options(void);

/* With a NULL `pool`, the rig has a large one of its own. */
void rig_open(struct rig *rig, struct stream_options options, struct memory_budget *pool);
void rig_close(struct rig *rig);

/* Moves the clock, and ticks whenever the stream has asked for it. */
void rig_pass(struct rig *rig, int64_t ms);

/* Does what the stream has given to another thread. */
void rig_run_job(struct rig *rig);

enum producer_result rig_write(struct rig *rig, const char *text);

/* Sends {"k":N} for each N until the stream is full, and returns the next N. */
int rig_send(struct rig *rig, int first, int last);

struct cursor *rig_request(struct rig *rig, struct cursor_request request);
struct cursor *rig_cursor(struct rig *rig, enum cursor_port port, enum cursor_from from);
struct cursor *rig_after(struct rig *rig, const char *key);
enum cursor_state rig_state(struct rig *rig, struct cursor *cursor);

/* Takes all there is. The text lasts until the next call. */
const char *rig_read(struct rig *rig, struct cursor *cursor);

/* Takes all there is, which must be what rig_send() sent for these keys. */
void rig_expect(struct rig *rig, struct cursor *cursor, int first, int last);

/* A number below `bound`, from a generator that gives the same on every platform. */
size_t random_below(uint64_t *state, size_t bound);
